"""The plain library: one arm on one task, from Python objects, with no project and no config."""

import lazy_loader

# __init__.pyi lists the names. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
