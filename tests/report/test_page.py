import pandas as pd
import pypdf
import pytest

from support.browser import chromium_page

pytestmark = pytest.mark.slow


def test_config_sets_a_figures_arms_labels_size_and_font(finished):
    look = "{arms: [model], labels: {model: 'at $5 or $6'}, size: [5, 2.5], font: DejaVu Serif}"
    finished.replace(
        "config/experiments/mine.yaml", "learning_curves: null", f"learning_curves: {look}"
    )
    finished.stage("say_select/figure/learning_curves")
    path = finished / "results/mine/figures/say_select/learning_curves.pdf"
    (page,) = pypdf.PdfReader(path).pages
    assert (page.mediabox.width, page.mediabox.height) == (360, 180)
    for words in ("at $5 or $6", "3 seeds", "95% confidence"):
        assert words in " ".join(page.extract_text().split())
    for font in page["/Resources"]["/Font"].values():
        assert "DejaVuSerif" in font["/BaseFont"]
        assert "/FontFile2" in font["/DescendantFonts"][0]["/FontDescriptor"]
    drawn = pd.read_csv(path.with_suffix(".csv")).set_index(["arm", "metric", "step"])
    curves = pd.read_csv(finished / "results/mine/say_select/curves.csv").set_index(["arm", "step"])
    assert list(drawn.index.unique("arm")) == ["model"]
    assert drawn.loc["model", "score", 500]["mean"] == pytest.approx(
        curves["score"]["model", 500].mean()
    )


def test_the_report_opens_offline_and_keeps_text_as_text(finished, monkeypatch):
    script = "<script>document.title = 'taken'</script>"
    finished.replace("prompts/say_select/same_number.txt", "Instruction:", script)
    monkeypatch.chdir(finished.root)
    finished.run_here()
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
