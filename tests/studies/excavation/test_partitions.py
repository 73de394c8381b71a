import io
import json
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from guiderail.envs.excavation.generators import generate
from guiderail.errors import GuiderailError
from guiderail.llm.client import Client
from guiderail.studies.excavation.guidance import cuts, model_partitions
from guiderail.studies.excavation.guidance.partition import Partition, Region, is_sound, shares
from guiderail.studies.excavation.guidance.prompts import Prompts
from guiderail.studies.excavation.guidance.replies import UnreadableError, read_regions
from guiderail.studies.excavation.settings import Limits
from support.project import ROOT
from support.script import Script

TWO = Limits(machines=2, exact=False, max_side=None)
TOP, BOTTOM, WHOLE = (0, 0, 31, 63), (32, 0, 63, 63), (0, 0, 63, 63)
FILES = {path.stem: path for path in (ROOT / "prompts/excavation").iterdir()}


def written(*boxes):
    return json.dumps([{"id": at, "region_coords": box} for at, box in enumerate(boxes)])


@pytest.fixture
def ask(tmp_path, site):
    journals = count()

    def partitions(script, maps=None, limits=TWO, form="text", pictures=False):
        client, maps = (
            Client(script, tmp_path / str(next(journals))),
            maps or [site((20, 30, 43, 33))],
        )
        return model_partitions.by_a_model(maps, limits, client, Prompts(FILES, form, pictures))

    return partitions


@pytest.mark.parametrize(
    "text",
    [
        '[{"id": 0, "region_coords": [0, 0, 31, 63], "start_pos": [8, 9], "start_angle": 15}]',
        "```python\n[\n {'id': 0, 'region_coords': (0, 0, 31, 63), # top\n"
        "  'start_pos': (8, 9), 'start_angle': 3, 'status': 'pending'},\n]\n``` See [1].",
        'Not [{"a": 1}] but {"regions": [{"region_coords": [0.0, 0, "31", 63],\r\n'
        '"start_pos": [8, 9], "start_angle": 3, "done": false}]}',
    ],
)
def test_json_and_python_are_both_read(text):
    assert read_regions(text) == (Region(TOP, (8, 9), 3),)


@pytest.mark.parametrize(
    "inner",
    ["open('made', 'w')", "[" * 9000, "-" * 9000 + "1", "9" * 9000, "[1e999, 0, 0, 0]", "\0"],
)
def test_a_reply_is_never_evaluated(tmp_path, monkeypatch, inner):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UnreadableError):
        read_regions(f"[{{'region_coords': {inner}}}]")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("bad", "fault", "outcome", "boxes"),
    [
        ("I would split it.", "it holds no list of regions", "replaced", [TOP, BOTTOM]),
        ("[]", "it holds no list of regions", "replaced", [TOP, BOTTOM]),
        (
            written((0, 0, 31)),
            "region 0.region_coords.3: Field required",
            "replaced",
            [TOP, BOTTOM],
        ),
        (written(TOP, (32, -1, 64, 64)), "region 1 reaches outside", "repaired", [TOP, BOTTOM]),
        (written((31, 63, 0, 0), BOTTOM), "top left corner first", "repaired", [TOP, BOTTOM]),
        (written(WHOLE, (0, 0, 5, 5)), "region 1 holds nothing to dig", "repaired", [WHOLE]),
        (written((0, 0, 5, 5)), "region 0 holds nothing to dig", "replaced", [TOP, BOTTOM]),
        (written(WHOLE, WHOLE), "region 1 repeats region 0", "repaired", [WHOLE]),
        (written(TOP, (20, 30, 20, 30), BOTTOM), "should be at most 2", "repaired", [TOP, BOTTOM]),
        (
            written(TOP, (32, 0, 40, 63)),
            "12 cells to dig, within rows 41 to 43 and columns 30 to 33, lie in no region",
            "repaired",
            [TOP, (32, 0, 43, 63)],
        ),
    ],
)
def test_a_bad_partition_is_asked_for_again_and_then_mended(ask, bad, fault, outcome, boxes):
    (mended,) = ask(script := Script(bad, bad))
    assert fault in script.asked[1].earlier[1]
    assert (mended.outcome, [region.box for region in mended.regions]) == (outcome, boxes)
    (second,) = ask(Script(bad, written(WHOLE)))
    assert second == Partition((Region(WHOLE, None),), "asked_again")


def test_each_map_is_judged_by_its_own_work_and_an_exact_count_is_held(ask, site):
    maps = [site((5, 5, 9, 9)), site(), site((50, 5, 55, 9))]
    found = ask(Script(written(TOP), written(TOP), written(BOTTOM)), maps)
    assert [partition.outcome for partition in found] == ["given", "replaced", "asked_again"]
    exact, script = TWO.model_copy(update={"exact": True}), Script(*[written(WHOLE)] * 2)
    assert ask(script, limits=exact)[0].boxes == [TOP, BOTTOM]
    assert "among exactly 2" in script.asked[0].text


def test_a_vision_model_gets_the_picture_and_any_other_a_text_map(ask):
    ask(seeing := Script(written(WHOLE)), pictures=True)
    ask(reading := Script(written(WHOLE)))
    row = " 20 " + "." * 30 + "####" + "." * 30
    assert [(len(s.asked[0].images), row in s.asked[0].text) for s in (seeing, reading)] == [
        (1, False),
        (0, True),
    ]


def test_the_picture_shows_work_where_its_ticks_say(site):
    (png,) = Prompts(FILES, "text", True).partition(site((16, 40, 16, 40)), TWO).images
    purple = np.argwhere((np.array(Image.open(io.BytesIO(png))) == (0x88, 0, 0xFF)).all(axis=-1))
    assert (purple.min(axis=0).tolist(), len(purple)) == ([26 + 8 * 16, 26 + 8 * 40], 64)


def test_a_small_model_sees_the_site_and_no_shares_and_nonsense_is_replaced(ask, site):
    map = site((16, 24, 47, 27))
    (chosen,) = ask(script := Script("row 40"), [map], form="choices")
    assert chosen.boxes == [(0, 0, 39, 63), (40, 0, 63, 63)]
    (question,) = script.asked
    assert sorted(question.choices) == ["row 24", "row 32", "row 40"]
    assert "\n8: ........\n16: ...5....\n" in question.text
    assert "%" not in question.text
    assert ask(Script("no", "no"), [map], form="choices")[0].outcome == "replaced"


def test_the_rule_finds_the_even_cut_and_only_such_a_cut_is_right(site):
    map = site((16, 8, 31, 55), (32, 8, 47, 9))
    middle, rule = (cuts.without_a_model(way, (map, ()), TWO) for way in ("middle", "scripted"))
    assert middle[1].box[:2] in ((32, 0), (0, 32))
    assert max(shares(rule, map)) == 0.52
    right = {cut: cuts.is_even(split, map, TWO) for cut, split in cuts.offered(map, TWO).items()}
    assert {cut for cut in right if right[cut]} == {((24,), ()), ((), (32,))}


def test_a_prompt_that_gives_the_shares_is_answered_with_them(tmp_path, site):
    (prompt := tmp_path / "cuts.txt").write_text("{% for c in cuts %}{{ c.shares }}{% endfor %}")
    prompts = Prompts({"partitioning_choice": prompt}, "choices", pictures=False)
    model = Client(Script("25% and 75%"), None)
    (chosen,) = model_partitions.by_a_model([site((16, 24, 47, 27))], TWO, model, prompts)
    assert chosen.boxes[1] == (24, 0, 63, 63)


@pytest.mark.parametrize("letter", ["c.letter", "c['letter']"])
def test_a_prompt_that_gives_the_cuts_letters_is_answered_with_one(tmp_path, letter):
    (prompt := tmp_path / "cuts.txt").write_text(
        "{% for c in cuts %}{{" + letter + "}}{% endfor %}"
    )
    prompts = Prompts({"partitioning_choice": prompt}, "choices", pictures=False)
    map, model = generate("foundations", 5, 1), Client(Script("C"), None)
    offered = list(cuts.offered(map, TWO).values())
    assert model_partitions.by_a_model([map], TWO, model, prompts) == [Partition(offered[2])]


boxes = st.tuples(*[st.integers(-9, 140)] * 4)


@given(
    st.lists(boxes, max_size=5),
    st.integers(0, 99),
    st.sampled_from([("triple", 2), ("site_128", 4)]),
)
def test_whatever_is_given_all_the_work_ends_up_in_a_region(given, seed, kind):
    map, limits = generate(kind[0], 5, seed), Limits(machines=kind[1], exact=False, max_side=64)
    regions, outcome = cuts.made_sound([Region(box, None) for box in given], map, limits)
    assert is_sound(regions, map, limits) or regions == cuts.manual(map, limits)
    assert not (map.work & ~np.any([region.cells(map.size) for region in regions], axis=0)).any()
    assert (outcome == "given") == is_sound([Region(box, None) for box in given], map, limits)


@pytest.mark.parametrize("method", ["middle", "random", "scripted"])
@pytest.mark.parametrize("machines", [2, 3, 4, 8])
def test_with_no_model_every_machine_gets_work(machines, method):
    limits = Limits(machines=machines, exact=True, max_side=None)
    for seed in range(4):
        map = generate("trenches_128", 5, seed)
        found = shares(cuts.without_a_model(method, (map, (seed,)), limits), map)
        assert (sum(found), len(found), min(found) > 0) == (pytest.approx(1), machines, True)


def test_another_sites_regions_are_mended_to_as_many_machines():
    limits = Limits(machines=4, exact=True, max_side=None)
    maps = [generate("trenches_128", 5, seed) for seed in range(8)]
    given = [cuts.without_a_model("scripted", (map, ()), limits) for map in maps]
    mended = [(map, cuts.made_sound(regions, map, limits)) for map in maps for regions in given]
    assert all(is_sound(partition.regions, map, limits) for map, partition in mended)
    assert {partition.outcome for _, partition in mended} == {"given", "repaired"}


def test_manual_regions_are_halves_and_quadrants_that_start_at_their_centres(site):
    assert cuts.manual(site(), TWO) == (Region(TOP, (16, 32)), Region(BOTTOM, (48, 32)))
    four = Limits(machines=4, exact=False, max_side=64)
    assert [r.start for r in cuts.manual(site(size=128), four)] == [
        (32, 32),
        (32, 96),
        (96, 32),
        (96, 96),
    ]
    with pytest.raises(GuiderailError, match="needs 4, 6 or 8 machines, and not 2"):
        cuts.manual(site(size=128), four.model_copy(update={"machines": 2}))
