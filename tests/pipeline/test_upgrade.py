"""`guiderail upgrade` on config files, as users lay them out."""

from pathlib import Path

import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline.upgrade import upgrade_project

STUDY, EXPERIMENT = "config/studies/gymnasium.yaml", "config/experiments/mine.yaml"


@pytest.fixture(autouse=True)
def _empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (STUDY, EXPERIMENT):
        Path(name).parent.mkdir(parents=True)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (STUDY, "a: 1  # é\nScramble: actions # old\n# mine\nb: 2", "a: 1  # é\n# mine\nb: 2"),
        (STUDY, "a: 1\r\nscramble: actions\r\nb: 2\r\n", "a: 1\r\nb: 2\r\n"),
        (STUDY, "\ufeffa: 1\nscramble: actions", "\ufeffa: 1\n"),
        (STUDY, "\ufeffscramble: actions\na: 1", "\ufeffa: 1"),
        (EXPERIMENT, "studies:\n  wildfire:\n    scramble: x\n", "studies:\n  wildfire:\n    {}\n"),
        (EXPERIMENT, "studies: {wildfire: {scramble: x, a: 1}}", "studies: {wildfire: {a: 1}}"),
        (EXPERIMENT, "studies: {wildfire: {a: 1, scramble: x}}", "studies: {wildfire: {a: 1}}"),
        (EXPERIMENT, "studies: {gymnasium: {options: {scramble: 5}}}", None),
        (
            STUDY,
            "arms:\n  # mine\n  scrambled_a: {guide: scrambled, of: a}\n",
            "arms:\n  # mine\n  blind_a: {guide: blind, of: a}\n"
            "  scrambled_a: {guide: scrambled, of: a}\n",
        ),
        (
            STUDY,
            "arms: {scrambled: {guide: scrambled}}",
            "arms: {blind: {guide: blind}, scrambled: {guide: scrambled}}",
        ),
    ],
)
def test_only_what_must_change_does(name, old, new):
    Path(name).write_bytes(old.encode())
    assert upgrade_project() == ([Path(name)] if new else [])
    assert Path(name).read_bytes().decode() == (new or old)
    assert upgrade_project() == []


def test_a_broken_file_is_named_and_nothing_is_written():
    Path(STUDY).write_text("a: 1\nscramble: actions\n")
    Path(EXPERIMENT).write_text("studies: [")
    with pytest.raises(GuiderailError, match=r"mine\.yaml"):
        upgrade_project()
    assert "scramble" in Path(STUDY).read_text()
