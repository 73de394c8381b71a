"""What a run prints, and the report that it leaves before it has ended."""

import logging
import re
from types import SimpleNamespace

import pytest

from guiderail.pipeline.schedulers import terminal


def event(name, **fields):
    return logging.makeLogRecord({"event": SimpleNamespace(value=name), "levelno": 20, **fields})


def test_the_time_left_follows_the_stages_that_have_finished(tmp_path, monkeypatch, capsys):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: clock.now))
    todo = {
        n: SimpleNamespace(id=f"s/train/{n}", study="s", kind="train", model=None) for n in range(4)
    }
    progress = terminal.Progress(tmp_path, todo)
    progress.close()
    assert not progress.filter(event("job_info", jobid=0, rule_msg="s/train/0 (has not run)"))
    clock.now = 600
    assert not progress.filter(event("job_finished", job_id=0))
    progress.filter(event("job_info", jobid=1, rule_msg="s/train/1 (settings changed)"))
    assert capsys.readouterr().err.splitlines() == [
        "[0/4 done] s/train/0",
        "[1/4 done, about 30 min left] s/train/1 (settings changed)",
    ]
    clock.now = 700
    (tmp_path / "shares").mkdir()
    (tmp_path / "shares/s%2Ftrain%2F1").write_text("0.1")
    assert progress.seconds_left() == 900 + 2 * 600
    assert progress.filter(event("job_error", jobid=1))


@pytest.mark.slow
def test_one_study_ends_with_its_verdict_and_a_report_which_the_whole_one_replaces(finished):
    finished.append("config/experiments/mine.yaml", "    episodes: 1000\n")
    lines = finished.run("snakemake", "say_select").splitlines()
    progress = [line for line in lines if re.match(r"\[\d+/\d+ done", line)]
    assert len(progress) == 6
    assert not any("Select jobs" in line or "% " in line for line in lines)
    *_, title, verdict, gaps, where = lines
    assert title == "Say-Select"
    assert verdict.startswith(
        "  Model: inconclusive. At 1,000 episodes and 3 seeds (a first look),"
    )
    assert re.search(r"instruction: \S+ \(.*\) against scrambled", gaps)
    assert where == "The report so far is results/mine/partial-report.html"
    assert "1,000 episodes" in (partial := finished / where.split()[-1]).read_text()
    assert finished.run("snakemake", "all").endswith("The report is results/mine/report.html\n")
    assert not partial.exists()
    caption = (finished / "results/mine/figures/say_select/listener_policy.txt").read_text()
    assert re.fullmatch("What the trained listener does .* Each cell shows .*\n", caption)
