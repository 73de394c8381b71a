"""A program that was written against a release keeps working. Each .txt file lists what one had."""

import re
from pathlib import Path

import pytest

from support.project import ROOT
from support.surface import REQUIRED, surface

pytestmark = pytest.mark.released


def announced(changelog):
    """The names that open an item such as "- Changed: `a`" or "- Removed from `x`: `a` and `b`"."""
    item = r"^- (?:Removed|Changed)(?: from `([\w.]+)`)?: ((?:`[\w.]+`(?:,\s+|\s+and\s+)?)+)"
    return {
        f"{module}.{name}".lstrip(".")
        for module, names in re.findall(item, changelog, re.M)
        for name in re.findall(r"`([\w.]+)`", names)
    }


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("*.txt")), ids=lambda p: p.stem)
def test_nothing_public_is_gone_or_newly_required_unless_the_changelog_says_so(file):
    before, now = set(file.read_text().splitlines()), surface()
    gone = {line for line in before - now if not line.endswith(REQUIRED)}
    told = announced((ROOT / "CHANGELOG.md").read_text())
    named = re.compile(rf"\b({'|'.join(map(re.escape, told))})\b")
    assert sorted(line for line in gone if not named.search(line)) == []
    required = (line.removesuffix(REQUIRED) for line in now - before if line.endswith(REQUIRED))
    owners = {line: line.rpartition("(" if "(" in line else " ")[0] for line in required}
    assert [
        line for line, owner in owners.items() if owner in before and not named.search(line)
    ] == []
