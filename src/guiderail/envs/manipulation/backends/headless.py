"""Building ManiSkill's scenes on a machine with no screen and no Vulkan."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

with warnings.catch_warnings(action="ignore"):  # of the drivers that it does not find
    import sapien as sapien
    import sapien.wrapper.urdf_loader

MATERIAL = sapien.render.RenderMaterial
ITS_HOMES = (sapien.render, sapien.pysapien.render, sapien.wrapper.urdf_loader)


class _Inert:
    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *args, **kwargs: None


@contextmanager
def without_materials() -> Iterator[None]:
    """Scenes make materials even if nothing is drawn, and a real one needs a Vulkan device."""
    for home in ITS_HOMES:
        home.RenderMaterial = _Inert
    try:
        yield
    finally:
        for home in ITS_HOMES:
            home.RenderMaterial = MATERIAL


def render_backend() -> str | None:
    """ManiSkill's name for a Vulkan device that SAPIEN can draw with here, if there is one."""
    for backend, device in (("gpu", "cuda"), ("cpu", "cpu")):
        with suppress(RuntimeError):  # `Device.can_render` says no to a software device
            sapien.render.RenderSystem(sapien.Device(device))
            return backend
    return None
