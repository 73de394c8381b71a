from pkgutil import resolve_name
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pypdf
import pytest

from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import study_stages
from guiderail.report import style
from guiderail.report.curves import draw_curves
from guiderail.study import DrawnArm, FigureSettings
from support.project import shipped


def test_config_sets_a_figures_arms_labels_size_and_font(here, tmp_path):
    look = "{arms: [model], labels: {model: 'at $5 or $6'}, size: [5, 2.5], font: DejaVu Serif}"
    here.experiment(
        f"extends: smoke\nstudies:\n  say_select:\n    figures: {{learning_curves: {look}}}"
    )
    runs = [["unguided", "model"], [0, 500, 1000], range(3)]
    curves = pd.DataFrame(
        np.random.default_rng(0).random((18, 2)),
        pd.MultiIndex.from_product(runs, names=["arm", "step", "seed"]),
        ["score", "agreement"],
    )
    curves.to_csv(tmp_path / "curves.csv")
    stage = study_stages(load_experiment("mine"), "say_select")["say_select/figure/learning_curves"]
    job = SimpleNamespace(settings=stage.settings, inputs={"tables": tmp_path}, out=tmp_path)
    resolve_name(stage.run)(job)
    path = tmp_path / "figure.pdf"
    (page,) = pypdf.PdfReader(path).pages
    assert (page.mediabox.width, page.mediabox.height) == (360, 180)
    assert "at $5 or $6" in page.extract_text()
    for words in ("3 seeds", "95% confidence"):
        assert words in (tmp_path / "note.txt").read_text()
        assert words not in " ".join(page.extract_text().split())
    for font in page["/Resources"]["/Font"].values():
        assert "DejaVuSerif" in font["/BaseFont"]
        assert "/FontFile2" in font["/DescendantFonts"][0]["/FontDescriptor"]
    drawn = pd.read_csv(path.with_suffix(".csv")).set_index(["arm", "metric", "step"])
    assert list(drawn.index.unique("arm")) == ["model"]
    assert drawn.loc["model", "score", 500]["mean"] == pytest.approx(
        curves["score"].sort_index()["model", 500].mean()
    )


@pytest.mark.parametrize(
    ("values", "bounds", "ends"),
    [
        ([0, 0.2, 1], None, (0, 1)),
        ([1, 5, 24], {"y": (0, 25)}, (0, 25)),
        ([-9, -1, 0], None, (-15.6, 0)),
    ],
)
def test_a_band_stays_within_what_its_metric_can_be(tmp_path, values, bounds, ends):
    curves = pd.DataFrame({"arm": "model", "step": 1, "seed": range(3), "y": values})
    settings = FigureSettings(arms=[DrawnArm(name="model", guide="model", nth=0)])
    job = SimpleNamespace(settings=settings, out=tmp_path)
    draw_curves(job, curves, "steps", {"y": "y"}, bounds=bounds)
    (band,) = pd.read_csv(tmp_path / "figure.csv").itertuples()
    assert (band.low, band.high) == pytest.approx(ends, abs=0.05)


def test_twelve_long_labels_leave_the_curves_their_room(tmp_path):
    def height(count):
        names = [f"model_SmolLM2-1.7B-Instruct_prompt_a_long_name_{n}" for n in range(count)]
        arms = [DrawnArm(name=name, guide="model", nth=n) for n, name in enumerate(names)]
        curves = pd.DataFrame({"arm": names, "step": 1, "seed": 0, "y": 1})
        job = SimpleNamespace(settings=FigureSettings(arms=arms), out=tmp_path)
        draw_curves(job, curves, "steps", {"y": "y"})
        return pypdf.PdfReader(tmp_path / "figure.pdf").pages[0].mediabox.height

    assert height(12) - height(2) > 9 * 10  # points, for ten more lines of legend


def test_twelve_arms_get_a_panel_for_each_model_arm_with_its_controls(tmp_path):
    own = [f"{guide}_{end}" for end in "abc" for guide in ("model", "blind", "scrambled")]
    guides = {"unguided": "none", "novelty": "none", "scripted": "scripted"}
    guides |= {name: name.partition("_")[0] for name in own}
    arms = [DrawnArm(name=name, guide=guide, nth=0) for name, guide in guides.items()]
    curves = pd.DataFrame({"arm": list(guides), "step": 1, "seed": 0, "y": 1})
    with mock.patch("guiderail.report.style._save") as save:
        job = SimpleNamespace(settings=FigureSettings(arms=arms), out=tmp_path)
        draw_curves(job, curves, "steps", {"y": "y"})
    figure = save.call_args.args[0]
    assert [ax.get_title() for ax in figure.axes] == ["a", "b", "c"]
    labels = ["Unguided", "Novelty", "Scripted", "Model", "Blind", "Scrambled"]
    assert all([line.get_label() for line in ax.lines] == labels for ax in figure.axes)
    assert [text.get_text() for text in figure.legends[0].texts] == labels


def test_no_two_of_twelve_arms_with_one_guide_look_alike():
    arms = [DrawnArm(name="model", guide="model", nth=nth) for nth in range(12)]
    assert len({(style.colour(arm), style.marks(arm)["marker"]) for arm in arms}) == 12


def test_secondary_arms_are_drawn_apart_beside_the_unguided_one():
    config = shipped("laptop", "wildfire")
    usual, apart = (config.figure_settings(f"learning_curves{end}") for end in ("", "_secondary"))
    assert [arm.label for arm in usual.arms] == [
        "Unguided",
        "Scripted",
        "Model",
        "Blind",
        "Scrambled",
        "Nearest fire (scripted)",
    ]
    assert [arm.label for arm in apart.arms] == [
        "Unguided",
        "Scripted, the paper's autopilot",
        "Scripted, the paper's update (biased)",
        "Unguided, raw inputs",
        "Unguided, HIVEX's rewards",
    ]
