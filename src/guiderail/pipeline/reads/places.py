"""Names for files that stay the same when a project or an installation moves.

`pkg/map.txt` lies where `import` would look for it, `./map.txt` in or beside the working folder,
and `~/map.txt` in the user's own. Any other file goes by its whole path.
"""

import importlib
import os
import re
import sys
import sysconfig
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from guiderail.io.shipped import PACKAGE

OURS = f"{PACKAGE}{os.sep}"
STANDARD = ("<frozen", f"{sysconfig.get_path('stdlib')}{os.sep}")
INSTALLED = re.compile(r"(?P<site>.*/(?:site|dist)-packages)/(?P<file>(?P<top>[^/.]+).*)")


def is_users(file: str) -> bool:
    """Whether some code is neither Python's, guiderail's nor an installed package's."""
    return not (file.startswith((*STANDARD, OURS)) or INSTALLED.match(file))


class Places:
    """As seen from the working folder and the search path that the process has now."""

    def __init__(self) -> None:
        importlib.invalidate_caches()
        self.root = Path.cwd()
        self.entries = [os.path.normpath(self.root / entry) for entry in sys.path]
        self.module = cache(self._module)

    def _module(self, top: str) -> ModuleSpec | None:
        """As `import` would find it in a new process. A bare folder is no module."""
        finders = sys.meta_path if top.isidentifier() else ()
        specs = (f.find_spec(top, self.entries if f is PathFinder else None) for f in finders)
        return next((spec for spec in specs if spec and spec.has_location), None)

    def path(self, name: str) -> Path:
        """The file may not exist."""
        if name.startswith(("./", "~/", "/")):
            return self.root / Path(name).expanduser()
        top, _, rest = name.partition("/")
        if spec := self.module(top.removesuffix(".py")):
            origin = Path(str(spec.origin))
            return (
                origin.parent / rest if origin.stem == "__init__" and top == spec.name else origin
            )
        paths = [Path(entry, name) for entry in self.entries]
        return next(filter(os.path.exists, paths), paths[0])

    def name(self, given: str) -> str:
        """Of a path as some code gave it. A relative one follows the working folder."""
        path = Path(os.path.abspath(given))  # a link must stay a link
        if not Path(given).is_absolute():
            return f"./{os.path.relpath(path, self.root)}"
        for start in reversed(range(1, len(path.parts))):
            if self.path(name := "/".join(path.parts[start:])) == path:
                return name
        if path.is_relative_to(self.root.parent if self.root.parent.name else self.root):
            return f"./{os.path.relpath(path, self.root)}"
        if path.is_relative_to(home := Path("~").expanduser()):
            return f"~/{path.relative_to(home)}"
        return str(path)
