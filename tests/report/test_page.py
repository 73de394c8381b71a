from pkgutil import resolve_name
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pypdf
import pytest

from guiderail.pipeline.config import load_experiment
from guiderail.pipeline.planner import study_stages
from guiderail.report import page as report_page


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
    for words in ("at $5 or $6", "3 seeds", "95% confidence"):
        assert words in " ".join(page.extract_text().split())
    for font in page["/Resources"]["/Font"].values():
        assert "DejaVuSerif" in font["/BaseFont"]
        assert "/FontFile2" in font["/DescendantFonts"][0]["/FontDescriptor"]
    drawn = pd.read_csv(path.with_suffix(".csv")).set_index(["arm", "metric", "step"])
    assert list(drawn.index.unique("arm")) == ["model"]
    assert drawn.loc["model", "score", 500]["mean"] == pytest.approx(
        curves["score"].sort_index()["model", 500].mean()
    )


@pytest.mark.slow
def test_the_report_opens_offline_and_keeps_text_as_text(finished, monkeypatch):
    from support.browser import chromium_page

    def with_a_script(folders, read=report_page.records_under):
        script = {"text": "<script>document.title = 'taken'</script>"}
        return [
            record.model_copy(update={"request": record.request.model_copy(update=script)})
            for record in read(folders)
        ]

    monkeypatch.setattr(report_page, "records_under", with_a_script)
    monkeypatch.chdir(finished.root)
    finished.run_here("report")
    with chromium_page() as tab:
        tab.goto((finished / "results/mine/report.html").as_uri())
        page = tab.content()
        for width in (1280, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert "<title>guiderail: mine</title>" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "http" not in page.replace("http-equiv", "").partition("base64")[0]
    parts = (
        "not shown that the model helped",
        "data:image/png",
        "Fidelity",
        "Example questions",
        "Provenance",
    )
    assert [page.index(part) for part in parts] == sorted(page.index(part) for part in parts)
    assert "2,000 episodes for each of 3 seeds in every arm, where the paper has 50,000" in page
