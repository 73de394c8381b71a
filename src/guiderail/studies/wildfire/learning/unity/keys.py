"""Whether a build reads the keys that it is sent. Unity ignores any other, and says nothing."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from guiderail.errors import suggest
from guiderail.io.settings import KeyFaultError
from guiderail.studies.wildfire.learning.unity.build import (
    LEVEL,
    describing,
    executable,
    parameters,
    scripts_of,
)
from guiderail.studies.wildfire.settings import USUAL_PLANES, Scenario

# What a build does when it is told nothing.
USUAL = describing(Scenario(task=0, level=1, planes=USUAL_PLANES, rewards="document"))
CONFIG_KEYS = {
    "task": "tasks",
    LEVEL: "levels",
    "agent_count": "planes",
    "random_village_location": "random_village",
}
# HIVEX renamed the level to a terrain elevation in November 2024, and did not publish the key.
ELEVATION = re.compile(r"[a-z_]*elevation[a-z_]*")


@dataclass(frozen=True)
class BuildKeys:
    strings: frozenset[str] | None  # of the build's scripts, if it has any
    renamed: Mapping[str, str]

    @classmethod
    def of(cls, build: Path, renamed: Mapping[str, str]) -> Self:
        scripts = [path.read_bytes() for path in scripts_of(executable(build))]
        strings = frozenset(string for script in scripts for string in _strings(script))
        return cls(strings if scripts else None, renamed)

    def require(self, scenario: Scenario) -> None:
        """Refuses a scenario whose results would state what the build did not run."""
        assert scenario.unity
        stated = describing(scenario)
        for key, value in scenario.unity.parameters.items():
            ours = LEVEL if ELEVATION.fullmatch(key) else key
            if ours in CONFIG_KEYS and key not in self.renamed.values() and value != stated[ours]:
                message = f"results would not state this value; set `{CONFIG_KEYS[ours]}` instead"
                raise KeyFaultError("unity", "parameters", key, message=message)
        for old, new in self.renamed.items():
            if self.strings is not None and new not in self.strings:
                message = f"the build has no such key; {suggest(new, self._unsent(scenario))}"
                raise KeyFaultError("unity", "renamed", old, message=message)
        for key in self._unconfirmed(scenario):
            if self.strings is not None or key == LEVEL:
                message = self._refusal(key, scenario)
                raise KeyFaultError(CONFIG_KEYS.get(key, "rewards"), message=message)

    def doubts(self, scenario: Scenario) -> Iterator[str]:
        assert scenario.unity
        if self.strings is None:
            for key in self._unconfirmed(scenario):
                yield f"the Unity build has no scripts to show that it reads `{key}`"
        else:
            for key in sorted(scenario.unity.parameters.keys() - self.strings):
                yield f"the Unity build has no key `{key}`, and ignores it"

    def _unconfirmed(self, scenario: Scenario) -> Iterator[str]:
        strings = self.strings or frozenset()
        for key, value in describing(scenario).items():
            # A build that has both names may have kept the old one for something else.
            rivalled = key == LEVEL and any(map(ELEVATION.fullmatch, strings))
            if value != USUAL[key] and key not in self.renamed and (key not in strings or rivalled):
                yield key

    def _unsent(self, scenario: Scenario) -> list[str]:
        """The build's strings that look like keys, other than ours."""
        assert scenario.unity
        unity = scenario.unity.model_copy(update={"parameters": {}})
        others = (self.strings or frozenset()) - parameters(
            scenario, unity, "test", operated=False
        ).keys()
        return sorted(
            s for s in others if ELEVATION.fullmatch(s) or re.fullmatch("[a-z]+(_[a-z]+)+", s)
        )

    def _refusal(self, key: str, scenario: Scenario) -> str:
        found = self._unsent(scenario)
        usual = "`rewards: document`" if key not in CONFIG_KEYS else f"{USUAL[key]!s}".lower()
        return (
            f"the Unity build does not confirm that it reads `{key}`, and Unity ignores keys that "
            f"it lacks. Keep to {usual}, or give the build's own key as "
            f"`unity: {{renamed: {{{key}: KEY}}}}`"
            + f". Its scripts have: {', '.join(found)}"
            * bool(found)
        )


def _strings(assembly: bytes) -> Iterator[str]:
    """C# stores each literal as its size in bytes, its text in UTF-16, and then a 0 or a 1."""
    for match in re.finditer(rb"(?s)(?=(.)((?:[ -~]\0){1,100}))", assembly):
        size = match[1][0] - 1
        end = match.start(2) + size
        if (
            size % 2 == 0
            and 0 < size <= len(match[2])
            and assembly[end : end + 1] in (b"\0", b"\1")
        ):
            yield match[2][:size].decode("utf-16-le")
