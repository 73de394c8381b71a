"""The README's findings follow from the episodes that are kept in evidence/."""

import json
import re

import pandas as pd
import pytest

from guiderail.io.tables import read_table
from guiderail.report.display import number
from guiderail.report.specs import SummarySpec
from guiderail.report.summary import with_verdicts
from support.project import ROOT, Project

KEPT = ROOT / "evidence"
STUDIES = sorted(folder.name for folder in KEPT.iterdir())
ANSWERS = {"helped": "Yes", "worse": "No, it did worse", "not_shown": "Not shown"}


def table(study, name):
    (path,) = (KEPT / study).glob(f"{name}.csv*")
    return read_table(path)


@pytest.mark.parametrize("study", STUDIES)
def test_todays_code_gives_the_kept_verdicts_from_the_kept_episodes(study):
    receipt = json.loads((KEPT / study / "summary/receipt.json").read_text())
    spec = SummarySpec.model_validate(receipt["recipe"]["settings"])
    given = {name: table(study, name) for name in ("episodes", "diagnosis")}
    found = with_verdicts(spec, given, table(study, "guidance"))
    for name, columns in (
        ("decisions", ["task", "arm", "seeds", "outcome"]),
        ("verdicts", ["task", "arm", "baseline", "difference", "low", "high", "verdict"]),
    ):
        pd.testing.assert_frame_equal(
            found[name][columns], table(study, name)[columns], check_dtype=False
        )


def findings(study):
    verdicts, means = table(study, "verdicts").query("primary"), table(study, "summary")
    for row in table(study, "decisions").itertuples():
        own = "task == @row.task and arm == @row.arm and condition == @row.condition"
        mean = means.query(f"{own} and metric == @row.metric")["mean"].item()
        gaps = {
            gap.baseline.partition("_")[0]: "{} ({} to {})".format(
                *map(number, (gap.difference, gap.low, gap.high))
            )
            for gap in verdicts.query(own).itertuples()
        }
        gains = gaps.get("unguided", ""), gaps["scrambled"]
        answer = ANSWERS.get(row.outcome, f"No gain above {row.margin:g}")
        yield [str(row.seeds), number(mean), *gains, answer]


def test_the_readmes_table_is_the_kept_one():
    section = (ROOT / "README.md").read_text().partition("## Findings")[2].partition("\n## ")[0]
    rows = re.findall(r"^\|.*?\|.*?\|( \d.*)\|$", section, re.MULTILINE)
    written = [[cell.strip() for cell in row.split("|")] for row in rows]
    assert sorted(written) == sorted(row for study in STUDIES for row in findings(study))
    finished = table("excavation", "summary").query("metric == 'completed'").groupby("arm")["mean"]
    assert "{model:.0%} of sites, against {unguided:.0%}".format(**finished.mean()) in section


def test_it_is_small():
    assert sum(path.stat().st_size for path in KEPT.rglob("*")) < 5_000_000


@pytest.mark.slow
def test_a_figure_is_redrawn_as_the_docs_say(tmp_path):
    project = Project.create(tmp_path, "wildfire")
    (project / "evidence").symlink_to(KEPT)
    script = (ROOT / "docs/studies/evidence.md").read_text().split("```sh")[-1].partition("```")[0]
    project.run("sh", "-ec", script.replace("./run ", "").replace("cp -R", "cp -RL"))
    drawn = read_table(project / "results/evidence/figures/wildfire/help_on_off.csv")
    means = table("wildfire", "summary").query("metric == 'trees_extinguished'")
    both = drawn.merge(means, on=["arm", "condition"])
    assert len(both) == len(means)
    assert both["mean_x"].tolist() == pytest.approx(both["mean_y"].tolist())
