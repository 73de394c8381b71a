"""A test process has loaded thousands of modules, and each stage that it runs looks at them all.

No test edits this checkout's source, or a package in its own venv, so those are looked at once.
"""

import sys
from functools import cache, lru_cache
from pathlib import Path

from packaging.utils import canonicalize_name

from guiderail.pipeline.reads import record, watch
from guiderail.pipeline.reads.places import OURS

INSTALLED = (sys.prefix, sys.base_prefix)


@lru_cache(maxsize=4)
def _packages_of_its_own(places):
    elsewhere = (entry for entry in places.entries if not entry.startswith(INSTALLED))
    found = (path for entry in elsewhere for path in Path(entry).glob("*.*-info"))
    return {canonicalize_name(path.stem.partition("-")[0]) for path in found}


def look_once():
    look, package_of, known = record.Present.look, watch.package_of, {}
    installed_package_of = cache(package_of)

    def is_unchanging(present, kind, name):
        if kind == "packages":
            return name not in _packages_of_its_own(present.places)
        is_ours = kind == "code" and name.startswith(record.OWN_CODE)
        return is_ours and present.places.module("guiderail").origin.startswith(OURS)

    def look_again_if_need_be(present, kind, name):
        if not is_unchanging(present, kind, name):
            return look(present, kind, name)
        return known.get(name) or known.setdefault(name, look(present, kind, name))

    record.Present.look = look_again_if_need_be
    watch.package_of = lambda path: (
        installed_package_of(path) if path.startswith(INSTALLED) else package_of(path)
    )
