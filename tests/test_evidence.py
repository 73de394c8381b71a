"""The README's findings follow from the episodes that are kept in evidence/."""

import json
import re

import pandas as pd
import pytest

from guiderail.io.tables import read_table
from guiderail.report.display import number
from guiderail.report.outcomes import ANSWERS
from guiderail.report.specs import SummarySpec
from guiderail.report.summary import with_verdicts
from guiderail.stats.terms import Answers
from support.project import ROOT, Project

KEPT = ROOT / "evidence"
STUDIES = sorted(folder.name for folder in KEPT.iterdir())


def table(study, name):
    (path,) = (KEPT / study).glob(f"{name}.csv*")
    return read_table(path)


def spec_of(study):
    receipt = json.loads((KEPT / study / "summary/receipt.json").read_text())
    return SummarySpec.model_validate(receipt["recipe"]["settings"])


@pytest.mark.parametrize("study", STUDIES)
def test_todays_code_gives_the_kept_verdicts_from_the_kept_episodes(study):
    given = {name: table(study, name) for name in ("episodes", "diagnosis")}
    alike = table(study, "guidance").set_index("arm")["alike"]
    answers = {
        (row.arm, row.task): Answers(alike[row.arm], row.fidelity_luck)
        for row in table(study, "decisions").itertuples()
    }
    found = with_verdicts(spec_of(study), given, answers)
    for name, columns in (
        ("decisions", ["task", "arm", "seeds", "outcome", "luck"]),
        ("verdicts", ["task", "arm", "baseline", "difference", "low", "high", "verdict"]),
    ):
        pd.testing.assert_frame_equal(
            found[name][columns], table(study, name)[columns], check_dtype=False
        )


def findings(study):
    spec, means = spec_of(study), table(study, "summary")
    judged = table(study, "verdicts").query("primary")
    for row in table(study, "decisions").itertuples():
        here = "task == @row.task and condition == @row.condition and metric == @row.metric"
        own = means.query(here).set_index("arm")["mean"]
        controls = judged.query(f"{here} and arm == @row.arm")["baseline"]
        by_role = {spec.role_of[control]: control for control in controls}
        names = [by_role.get(role) for role in ("unguided", "other", "blind", "scrambled")]
        scripted = [row.arm.replace("model", "scripted"), *spec.references[row.arm]]
        names += [next(arm for arm in scripted if arm in own), row.arm]
        levels = (number(own[name]) if name else "" for name in names)
        yield [str(row.seeds), *levels, ANSWERS[row.outcome]]


def test_the_readmes_table_is_the_kept_one():
    section = (ROOT / "README.md").read_text().partition("## Findings")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| \[.*?\]\(docs/studies/.*?\|.*?\|( \d.*)\|$", section, re.MULTILINE)
    written = [[cell.strip() for cell in row.split("|")] for row in rows]
    assert sorted(written) == sorted(row for study in STUDIES for row in findings(study))


def test_it_is_small():
    assert sum(path.stat().st_size for path in KEPT.rglob("*")) < 5_000_000


@pytest.mark.slow
def test_a_figure_is_redrawn_as_the_docs_say(tmp_path):
    project = Project.create(tmp_path, "say_select")
    (project / "evidence").symlink_to(KEPT)
    script = (ROOT / "docs/studies/evidence.md").read_text().split("```sh")[-1].partition("```")[0]
    project.run("sh", "-ec", script.replace("./run ", "").replace("cp -R", "cp -RL"))
    drawn = read_table(project / "results/evidence/figures/say_select/results.csv")
    means = table("say_select", "summary").query("metric == 'intuitive'")
    both = drawn.merge(means, on="arm")
    assert len(both) == len(means)
    assert both["mean_x"].tolist() == pytest.approx(both["mean_y"].tolist())
