"""Every benchmark still runs, and prints the lines that docs/reference/performance.md describes."""

import json
import sys

import pytest

from support.compiler import QUICK_TO_COMPILE
from support.project import ROOT, Project

BENCHMARKS = [p for p in sorted(ROOT.glob("benchmarks/*.py")) if '"__main__"' in p.read_text()]


@pytest.mark.slow
@pytest.mark.parametrize("path", BENCHMARKS, ids=lambda path: path.stem)
def test_a_benchmark_runs_at_a_tiny_size_and_prints_a_line_for_each_comparison(path, request):
    if "TINY_MODEL" in path.read_text():
        request.getfixturevalue("small_model")  # fetches it
    (project := Project(ROOT)).env = QUICK_TO_COMPILE
    printed = project.run(sys.executable, path, "--tiny")
    lines = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    assert lines, printed
    assert len({(line["name"], line["unit"]) for line in lines}) == len(lines)
    for line in lines:
        assert list(line)[:6] == ["name", "unit", "ours", "peer", "peer_name", "ratio"]
        assert all(isinstance(line[key], str) for key in ("name", "unit", "peer_name"))
        ours, peer, ratio = line["ours"], line["peer"], line["ratio"]
        assert isinstance(ours, int | float)
        assert (peer is None) == line.get("peer_left_out", False)
        if peer is None:
            assert ratio is None
        elif ours and peer:
            assert ratio in (pytest.approx(ours / peer, 0.05), pytest.approx(peer / ours, 0.05))
