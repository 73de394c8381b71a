"""A program that was written against a release keeps working. Each .txt file lists what one had."""

from pathlib import Path

import pytest

from support.surface import REQUIRED, surface

pytestmark = pytest.mark.released


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("*.txt")), ids=lambda p: p.stem)
def test_nothing_public_is_gone_or_newly_required(file):
    before, now = set(file.read_text().splitlines()), surface()
    assert sorted(line for line in before - now if not line.endswith(REQUIRED)) == []
    required = (line.removesuffix(REQUIRED) for line in now - before if line.endswith(REQUIRED))
    owners = {line: line.rpartition("(" if "(" in line else " ")[0] for line in required}
    assert [line for line, owner in owners.items() if owner in before] == []
