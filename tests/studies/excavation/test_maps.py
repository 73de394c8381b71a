import json
import re

import numpy as np
import pytest

from guiderail.envs.excavation.generators import generate
from guiderail.envs.excavation.site import LEVELS, TERRA_LEVELS
from guiderail.envs.excavation.training_maps import mirror_images, training_maps
from guiderail.errors import GuiderailError
from guiderail.studies.excavation.maps import (
    maps_of,
    read_level,
    read_lone,
    read_training_levels,
    write_level,
)


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize(
    ("level", "cells"), list(zip(TERRA_LEVELS, (330, 38, 176, 183, 228, 250), strict=True))
)
def test_generated_maps_have_terras_statistics_and_true_axes(level, cells):
    maps = [generate(level, 5, number) for number in range(48)]
    assert np.mean([map.work.sum() for map in maps]) == pytest.approx(cells, rel=0.15)
    for map in maps:
        assert map.obstacle.any()
        assert not (map.work & (map.obstacle | ~map.dumpable)).any()
        assert len(map.axes) == {"f": 0, "s": 1, "d": 2, "t": 3}[level[0]]
    if level != "foundations":
        assert max(map.axis_distance for map in maps) < 1.5
        images = list(mirror_images(maps[0]))
        assert len({image.target.tobytes() for image in images}) == 8
        assert np.ptp([image.axis_distance for image in images]) < 1e-9


@pytest.mark.parametrize("level", LEVELS)
def test_a_level_comes_back_as_it_was_written(tmp_path, level):
    maps = [generate(level, 5, number) for number in range(11)]
    maps[1].terrain[0, :2] = 1, -1
    write_level(tmp_path / "terra", level, maps)
    read = read_level(tmp_path, level)
    assert all(same(*pair) for pair in zip(read, maps, strict=True))
    assert read[0].size == (128 if level.endswith("_128") else 64)


def test_no_training_map_is_a_test_map(laptop):
    tests = (maps_of(laptop.test_set(laptop.policy.levels), seed) for seed in range(2))
    seen = [
        {m.target.tobytes() + m.obstacle.tobytes() for ms in s.values() for m in ms}
        for s in (maps_of(laptop.train_set), *tests)
    ]
    assert len(seen[1] | seen[2]) == 2 * 24
    assert seen[0].isdisjoint(seen[1] | seen[2])


@pytest.mark.reference
def test_the_reference_excavation_dataset_loads_and_its_turned_axes_are_noticed(reference, caplog):
    for root in reference("terra/dataset"):
        for level in TERRA_LEVELS:
            caplog.clear()
            maps = read_level(root, level, range(1, 4))
            assert all(
                map.work.any() and bool(len(map.axes)) == (level != "foundations") for map in maps
            )
            assert ("lies off its axes" in caplog.text) == level.endswith("diagonal")


@pytest.fixture
def level(tmp_path):
    write_level(tmp_path, "single", [generate("single", 5, number) for number in (1, 2)])
    return tmp_path / "trenches/single"


def test_a_map_with_nothing_to_dig_is_noticed(tmp_path, level, caplog):
    np.save(level / "images/img_2.npy", np.ones((64, 64), bool))
    read_level(tmp_path, "single")
    assert [message.partition(", so")[0] for message in caplog.messages] == [
        f"{level}/images/img_2.npy: no cell is -1"
    ]


def test_any_whole_type_and_a_lone_map_are_read(tmp_path, level):
    (map,) = read_level(tmp_path, "single", range(1, 2))
    np.save(tmp_path / "image.npy", np.asfortranarray(map.target.astype(">i8")))
    np.save(tmp_path / "occupancy.npy", map.obstacle.astype(np.uint16))
    np.save(tmp_path / "dumpability.npy", map.dumpable)
    metadata = json.loads((level / "metadata/trench_1.json").read_text()) | {"other": 1}
    (tmp_path / "metadata.json").write_text(json.dumps(metadata), "utf-8-sig")
    assert same(read_lone(tmp_path), map)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("occupancy/img_2.npy", None, "is missing"),
        ("images/img_2.npy", None, "is missing; 2 maps are wanted of single, and it has 1"),
        (
            "dumpability/img_1.npy",
            np.ones((64, 60), bool),
            "has the shape (64, 60), but its target",
        ),
        (
            "images/img_1.npy",
            np.ones((64, 60), int),
            "has the shape (64, 60), and should be square",
        ),
        ("images/img_1.npy", np.ones((129, 129), int), "has the shape (129, 129)"),
        ("images/img_1.npy", np.int8(1), "has the shape ()"),
        ("images/img_1.npy", np.full((64, 64), 255, np.uint8), "holds 255, and should hold only"),
        ("occupancy/img_1.npy", np.full((64, 64), np.nan), "holds nan"),
        ("occupancy/img_1.npy", np.full((64, 64), "0"), "holds <U1"),
        ("occupancy/img_1.npy", np.full((64, 64), None), "is no NumPy array of numbers"),
        ("occupancy/img_1.npy", b"", "is no NumPy array of numbers"),
        ("metadata/trench_1.json", b"{", "is no metadata (EOF"),
        (
            "metadata/trench_1.json",
            b'{"axes_ABC": [{"A": 1, "B": 0}]}',
            "is no metadata (axes_ABC.0.C: Field required",
        ),
        (
            "metadata/trench_1.json",
            b'{"axes_ABC": [{"A": 0, "B": 0, "C": 1}]}',
            "an axis with A and B",
        ),
    ],
)
def test_a_fault_names_its_file(tmp_path, level, name, content, message):
    (level / name).unlink()
    if isinstance(content, bytes):
        (level / name).write_bytes(content)
    elif content is not None:
        np.save(level / name, content)
    with pytest.raises(GuiderailError, match=re.escape(f"{level / name}: {message}")):
        read_level(tmp_path, "single", range(1, 3))


def test_a_map_that_no_policy_can_train_on_is_named(site, tmp_path):
    full = site()._replace(obstacle=np.ones((64, 64), bool))
    with pytest.raises(GuiderailError, match="map 2 of single has no room for a machine"):
        training_maps({"single": [site(), full]}, False, 0)
    write_level(tmp_path, "single", [site(size=32)])
    with pytest.raises(GuiderailError, match="64 cells a side, and those of single have 32"):
        read_training_levels(tmp_path, ["single"])
