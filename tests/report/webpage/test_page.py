"""The report in a browser. It is that of `evidence`, with made-up scores and questions."""

import io
import random
import re

import pypdf
import pytest
from PIL import Image

from guiderail.io.tables import read_table
from guiderail.llm.cases import Case, save_cases
from guiderail.llm.question import Question
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.transcript import write_transcript
from guiderail.report.display import number
from guiderail.report.outcomes import ANSWERS
from guiderail.report.specs import PictureSpec
from guiderail.report.style import save_note
from guiderail.report.webpage import page, questions
from support.browser import chromium_page
from support.made_up import made_up_results

SCRIPT = "</script><script>document.title = 'taken'</script>"
STUDIES = ["say_select", "hanabi", "wildfire", "excavation", "manipulation"]
ASKS = "wildfire/guidance/model"


def ask(folder, texts, right=lambda at: at % 2):
    """The model always says left, more surely for later questions."""
    records, cases = [], []
    for at, text in enumerate(texts):
        question, sure = Question(text, ("left", "right"), "Go"), 0.6 + 0.3 * at / len(texts)
        request = Request(version=1, model={}, text=text, lead="Go", choices=question.choices)
        reply = Reply(
            method="likelihood", answered_by="", input_tokens=1, probabilities=(sure, 1 - sure)
        )
        records.append(Record(request=request, reply=reply))
        cases.append(
            Case(f"case {at}", "left", "left" if right(at) else "right").answering(question)
        )
    write_transcript(folder / "transcript.jsonl", records)
    save_cases(folder, cases[:-1])


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    spec, inputs = made_up_results(tmp_path_factory.mktemp("kept") / "project")
    ask(inputs[ASKS], ["Which way, 0?", "Which way, 1?", "Which way, 2?", SCRIPT])
    return spec, inputs


@pytest.fixture(scope="module")
def browser():
    with chromium_page() as tab:
        tab.on("pageerror", lambda error: pytest.fail(str(error)))
        yield tab


@pytest.fixture
def show(kept, browser, tmp_path):
    def opened(spec=kept[0], inputs=kept[1], unfinished=(), width=1280, scheme="light"):
        (path := tmp_path / "report.html").write_bytes(page.render(spec, inputs, dict(unfinished)))
        browser.set_viewport_size({"width": width, "height": 800})
        browser.emulate_media(color_scheme=scheme, media="null")
        browser.goto(path.as_uri())
        return browser

    return opened


def unfold(tab):
    tab.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = true))")


@pytest.mark.slow
def test_every_outcome_is_on_the_first_screen_with_the_level_of_each_arm(kept, show):
    tab = show()
    overview = tab.locator("#overview")
    assert overview.bounding_box()["y"] + overview.bounding_box()["height"] < 800
    for row, study in zip(tab.locator(".study:not(.heads)").all(), kept[0].sections, strict=True):
        assert study.about
        assert study.about in row.inner_text()
        folder = kept[1][f"{study.summary.study}/summary"]
        names = ("decisions", "verdicts", "summary")
        decisions, verdicts, means = (read_table(folder / f"{name}.csv") for name in names)
        by_arm = (one for _, rows in decisions.groupby("arm", sort=False) for one in rows.index)
        for line, at in zip(row.locator(".line").all(), by_arm, strict=True):
            decision = decisions.loc[[at], ["task", "condition", "metric", "arm"]]
            gaps = verdicts.query("primary").merge(decision)
            level = means.merge(decision.drop(columns="arm")).set_index("arm")["mean"]
            *levels, scripted = line.locator(".levels span").all_inner_texts()
            assert levels == [*map(number, level[[*decision["arm"], *gaps["baseline"]]])]
            assert scripted in map(number, level.filter(like="scripted"))
            hardest = gaps.loc[gaps["difference"].idxmin(), ["difference", "low", "high"]]
            written = re.findall(r"-?\d[\d.e-]*", line.locator(".gap span").inner_text())
            assert written == [*map(number, hardest)]
    answers = tab.locator("#overview .badge").all_inner_texts()
    assert {*answers, "Mixed"} == set(ANSWERS.values())
    assert "_" not in overview.inner_text()


@pytest.mark.slow
def test_it_claims_no_more_than_was_measured(kept, show):
    tab = show()
    mixed = tab.locator("#manipulation .card h3")
    assert mixed.inner_text().startswith("Mixed")
    assert "helped on 1" in mixed.inner_text()
    assert tab.locator("#manipulation .card.helped").count() == 0
    assert kept[0].sections[-1].summary.references["model_ppo"] == ("scripted_ppo",)
    assert "on both tests" not in tab.locator("#hanabi").inner_text()
    assert "on all 4 tests" in tab.locator("#wildfire .card h3").inner_text()


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_every_mean_and_comparison_of_the_tables_is_on_the_page(kept, show, study):
    tab = show()
    cells = set(tab.locator(f"#{study} td").all_text_contents())
    for name, column in (("summary", "mean"), ("verdicts", "difference")):
        table = read_table(kept[1][f"{study}/summary"] / f"{name}.csv").dropna(subset="low")
        rows = table[[column, "low", "high"]].to_numpy()
        assert {"{} [{}, {}]".format(*map(number, row)) for row in rows} <= cells


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 390])
def test_nothing_widens_the_page_and_figures_stay_readable(show, width):
    unfold(tab := show(width=width))
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    for image in tab.locator("img").all():  # so letters of 9 points are 8 pixels high
        assert image.bounding_box()["width"] >= 0.64 * int(image.get_attribute("width")) > 450
    tables = "[...document.querySelectorAll('.scroll:has(table)')]"
    assert not tab.evaluate(f"{tables}.some((s) => s.scrollWidth > s.clientWidth)")


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
def test_it_follows_the_colour_scheme(show, scheme, dark):
    screen = Image.open(io.BytesIO(show(scheme=scheme).screenshot())).convert("L")
    assert (screen.getpixel((5, 400)) < 60) == dark
    assert screen.getextrema()[1] - screen.getextrema()[0] > 200


@pytest.mark.slow
def test_print_has_what_the_verdicts_rest_on_and_every_wrong_answer(kept, show, tmp_path):
    ask(tmp_path, [f"Which way, {at}?" for at in range(27)])
    tab = show(inputs=kept[1] | {ASKS: tmp_path}, scheme="dark")
    pages = pypdf.PdfReader(io.BytesIO(tab.pdf(format="A4"))).pages
    text = " ".join(" ".join(sheet.extract_text() for sheet in pages).split())
    assert len(pages) < 30
    for words in ("Each seed draws", "share the 5%", "Means over seeds"):
        assert words in text
    assert text.count("Right answer") == 13
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 700, "height": 800})  # A4, within its margins
    unfold(tab)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 700


@pytest.mark.slow
def test_questions_are_marked_searchable_and_stay_text(show):
    tab = show()
    items = tab.locator("#wildfire .questions li summary")
    assert [" ".join(text.split()) for text in items.all_inner_texts()] == [
        "Wrong case 2 Model Answer: left (75%) · Right answer: right",
        "Wrong case 0 Model Answer: left (60%) · Right answer: right",
        f"Unmarked {SCRIPT} Go ... Model Answer: left (82%)",
        "Right case 1 Model Answer: left (68%)",
    ]
    tab.locator("#wildfire input").fill("WAY, 1")
    assert items.count() == 1
    tab.locator("#wildfire input").fill("")
    tab.locator("#wildfire select").select_option("wrong")
    assert items.count() == 2
    assert tab.title() == "guiderail: evidence"
    assert not re.search('(src|href)="(?!data:|#)', tab.content())


@pytest.mark.slow
def test_search_takes_spaces_for_underscores_and_is_in_step_after_back(kept, show, tmp_path):
    ask(tmp_path, ["On double_diagonal?", "On single?", "On triple?"])
    tab = show(inputs=kept[1] | {ASKS: tmp_path})
    search, items = tab.locator("#wildfire input"), tab.locator("#wildfire .questions li")
    search.fill("double diagonal")
    assert items.count() == 1
    tab.goto("about:blank")
    tab.go_back()
    assert items.count() == (1 if search.input_value() else 3)


@pytest.mark.slow
def test_twenty_thousand_long_questions_leave_it_small_and_searchable(kept, show, tmp_path):
    draw = random.Random(0).randbytes
    ask(tmp_path, [f"Map {at}:\n{draw(500).hex()}\nWhich way?" for at in range(20_000)])
    tab = show(inputs=kept[1] | {ASKS: tmp_path})
    assert (tmp_path / "report.html").stat().st_size < 12_000_000
    assert tab.locator("*").count() < 20_000
    tab.locator("#wildfire input").fill("Map 19998:")
    assert tab.locator("#wildfire output").inner_text() == "Showing 1 of 1."
    assert "Long texts are shortened" in tab.locator("#wildfire .questions").inner_text()


def test_questions_that_share_their_sentences_are_kept_whole():
    text = "Some long instruction, the same for all. " * 100
    asked = [
        questions.Asked("right", "", "", f"{text}Case {n}.", "", "", "", (), (0, 0))
        for n in range(2000)
    ]
    (packed,) = questions.packed([asked])
    assert (packed["shortened"], packed["marks"]) == (False, {"right": 2000})


@pytest.mark.slow
def test_a_partial_report_says_what_is_missing(kept, show):
    spec = kept[0].model_copy(update={"sections": kept[0].sections[:1]})
    tab = show(spec, unfinished={"Hanabi": "3 of its 40 stages are done"})
    rows = tab.locator(".study:not(.heads)").all_inner_texts()
    assert "Helped" in rows[0]
    assert "has not finished 3 of its 40 stages are done." in rows[1]


@pytest.mark.slow
@pytest.mark.parametrize("renderer", [True, False])
def test_a_film_can_be_paused_and_a_missing_one_is_a_sentence(kept, show, tmp_path, renderer):
    frames = [Image.new("RGB", (60, 40), colour) for colour in ("red", "blue")]
    frames[0].save(tmp_path / "films.gif", save_all=True, append_images=frames[1:])
    save_note(tmp_path, "Arm: one." if renderer else "No films.", drawn=renderer)
    film = PictureSpec(stage=str(tmp_path), name="films", endings=["gif"], caption="Each task.")
    section = kept[0].sections[-1].model_copy(update={"pictures": [film]})
    tab = show(
        kept[0].model_copy(update={"sections": [section], "stages": ["manipulation/summary"]}),
        kept[1] | {film.stage: tmp_path},
    )
    if not renderer:
        assert tab.locator("img").count() == 0
        assert tab.locator(".notice").last.inner_text() == "No films."
        assert "Each task." not in tab.content()
        return
    assert tab.locator("img").bounding_box()["width"] == 60
    for button, kind in (("Play", "gif"), ("Pause", "png")):
        tab.get_by_role("button", name=button).click()
        assert tab.locator("img").get_attribute("src").startswith(f"data:image/{kind}")
