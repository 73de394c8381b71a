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
from guiderail.studies.gymnasium.jobs.leaderboard import TABLES, leaderboard
from guiderail.studies.gymnasium.stages import STUDY
from support.project import ROOT, Project, shipped

KEPT = ROOT / "evidence"
STUDIES = sorted(path.parent.name for path in KEPT.glob("*/summary"))
SUITES = sorted(f"suite/{folder.name}" for folder in (KEPT / "suite").iterdir())


def table(study, name):
    (path,) = (KEPT / study).glob(f"{name}.csv*")
    return read_table(path)


def spec_of(study):
    receipt = json.loads((KEPT / study / "summary/receipt.json").read_text())
    return SummarySpec.model_validate(receipt["recipe"]["settings"])


@pytest.mark.parametrize("study", STUDIES + SUITES)
def test_todays_code_gives_the_kept_verdicts_from_the_kept_episodes(study):
    names = "episodes", "diagnosis", *(spec_of(study).tables if study in SUITES else ())
    given = {name: table(study, name) for name in names}
    alike = table(study, "guidance").set_index("arm")["alike"]
    answers = {
        (row.arm, row.task): Answers(alike[row.arm], row.fidelity_luck)
        for row in table(study, "decisions").itertuples()
    }
    found = with_verdicts(spec_of(study), given, answers)
    for name, columns in (
        ("decisions", ["task", "arm", "seeds", "outcome", "luck"]),
        ("verdicts", ["task", "arm", "baseline", "difference", "low", "high", "verdict"]),
        ("overall", ["arm", "baseline", "tasks", "improvement", "verdict", "outcome"]),
    ):
        kept = table(study, name)[columns]
        pd.testing.assert_frame_equal(found[name][columns], kept, check_dtype=False)


def findings(study):
    spec, means = spec_of(study), table(study, "summary")
    judged = table(study, "verdicts").query("primary")
    for row in table(study, "decisions").itertuples():
        here = "task == @row.task and condition == @row.condition and metric == @row.metric"
        own = means.query(here).set_index("arm")["mean"]
        controls = judged.query(f"{here} and arm == @row.arm")["baseline"]
        roles = spec.role_of | {"novelty": "other"}
        by_role = {roles[control]: control for control in controls}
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


def rows_under(page, heading):
    """The cells of the first table in that section, without its header."""
    section = (ROOT / page).read_text().partition(f"# {heading}\n")[2]
    lines = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def todays_row(suite):
    """From the kept tables, with the settings of the shipped suite."""
    config = shipped("suite", "gymnasium")
    (stage,) = (stage for stage in STUDY.stages(config) if stage.kind == "leaderboard")
    settings = stage.settings.model_copy(update={"models": {"model": suite.partition("/")[2]}})
    return leaderboard(settings, {name: table(suite, name) for name in TABLES})


def test_the_readmes_leaderboard_follows_from_the_kept_episodes():
    wanted = []
    for suite in SUITES:
        found = todays_row(suite)
        pd.testing.assert_frame_equal(found, table(suite, "leaderboard"), check_dtype=False)
        (row,) = found.to_dict("records")
        outcomes = [outcome for key, outcome in row.items() if key.startswith("outcome/")]
        counts = (str(outcomes.count(outcome)) for outcome in ("helped", "worse"))
        figures = f"{row['iqm']:.2f}", *counts, f"{row['speedup']:.2f}", f"{row['fidelity']:.0%}"
        wanted.append([row["model"], *figures, f"{row['questions']:,}"])
        for arm in ("scripted", "novelty", "unguided"):
            wanted.append([arm.capitalize(), f"{row[f'iqm/{arm}']:.2f}", *[""] * 5])
    written = rows_under("README.md", "Models as teachers")
    assert {*map(tuple, written)} == {*map(tuple, wanted)}


@pytest.mark.parametrize("suite", SUITES)
def test_the_suites_page_has_every_task(suite):
    tasks = table(suite, "decisions")["task"]
    wanted = [[task, *row[1:]] for task, row in zip(tasks, findings(suite), strict=True)]
    assert rows_under("docs/studies/suite.md", suite.partition("/")[2]) == wanted


def test_it_is_small():
    assert sum(path.stat().st_size for path in KEPT.rglob("*")) < 7_000_000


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
