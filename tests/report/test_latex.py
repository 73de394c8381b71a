import shutil
import subprocess

import pandas as pd
import pypdf
import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.report.latex import summary_latex, verdicts_latex
from guiderail.report.specs import SummarySpec
from guiderail.report.summary import with_verdicts
from support.project import ROOT, lacking

LABELS = {
    "unguided": "[50% & up]",
    "scripted": "*Rule, λ = 0.1 <b> | ~$5_{x}^2",
    "model": "\\input{missing} \\\\ #1\n\n模型 🙂",
}


def spec_and_tables(here, latex="{}", seeds=4):
    arms = "{blind: null, scrambled: null}"
    here.experiment(f"extends: smoke\nstudies: {{say_select: {{arms: {arms}, latex: {latex}}}}}")
    settings = make_plan(load_experiment("mine")).nodes["say_select/summary"].recipe.settings
    for arm in settings["arms"]:
        arm["label"] = LABELS[arm["name"]]
    spec = SummarySpec(**settings | {"design": {"looks": [seeds]}})
    place = {"study": "say_select", "task": "t", "backend": "jax", "condition": ""}
    episodes = pd.DataFrame(
        place | {"arm": arm, "seed": seed} | {m.name: float(seed < wins) for m in spec.metrics}
        for wins, arm in enumerate(LABELS, 1)
        for seed in range(seeds)
    )
    diagnosis = pd.DataFrame(columns=[*place, "arm"])
    return spec, with_verdicts(spec, {"episodes": episodes, "diagnosis": diagnosis}, {})


def cells(text):
    rows = [line.removeprefix("{}") for line in text.splitlines() if line.startswith("{}")]
    return [row.removesuffix(r" \\").split(" & ") for row in rows]


def test_by_default_the_tables_have_the_primary_metric_and_no_word_for_a_missing_test(here):
    spec, tables = spec_and_tables(here, seeds=2)
    head, unguided, *_ = cells(summary_latex(spec, tables["summary"]))
    assert len(head) == 3 < len(spec.metrics) + 2
    assert unguided == [r"[50\% \& up]", "2", "0.5 [0.0945, 0.905]"]
    head, first, *others = cells(verdicts_latex(spec, tables["verdicts"]))
    assert dict(zip(head, first, strict=True)).items() >= {"p": "", "Verdict": "unclear"}.items()
    assert 1 + len(others) == len(tables["verdicts"].query("metric == 'intuitive'"))


def test_config_chooses_the_metrics_and_the_arms(here):
    spec, tables = spec_and_tables(here, "{metrics: [intuitive, score], arms: [unguided, model]}")
    assert [len(row) for row in cells(summary_latex(spec, tables["summary"]))] == [4, 4, 4]
    head, *rows = cells(verdicts_latex(spec, tables["verdicts"]))
    assert len({row[head.index("Metric")] for row in rows}) == len(rows) == 2
    assert {row[head.index("Baseline")] for row in rows} == {r"[50\% \& up]"}


@pytest.mark.parametrize(
    ("latex", "message"),
    [
        ("{metrics: scor}", "no metric 'scor'.*'score'"),
        ("{arms: modle}", "no arm 'modle'.*'model'"),
    ],
)
def test_a_mistyped_name_is_refused(here, latex, message):
    with pytest.raises(GuiderailError, match=message):
        spec_and_tables(here, latex)


def test_they_compile_whatever_the_labels_and_so_do_the_kept_ones(here):
    if not shutil.which("pdflatex"):
        lacking("needs pdflatex and booktabs: Debian's texlive-latex-recommended")
    spec, tables = spec_and_tables(here)
    texts = [summary_latex(spec, tables["summary"]), verdicts_latex(spec, tables["verdicts"])]
    texts += [path.read_text() for path in sorted((ROOT / "evidence").rglob("*.tex"))]
    wide = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=60cm\begin{document}"
    (here / "paper.tex").write_text("\n\n".join([wide, *texts, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    page = "".join(pypdf.PdfReader(here / "paper.pdf").pages[0].extract_text().split())
    for shown in ("[50%&up]", "*Rule,λ=0.1<b>|", "input{missing}", "U+6A21"):
        assert shown in page
