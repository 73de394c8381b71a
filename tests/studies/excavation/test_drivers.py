import os
import pickle
import sys
from collections import namedtuple
from types import ModuleType

import jax
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from guiderail.envs.excavation import bits
from guiderail.envs.excavation.sight import Observation
from guiderail.errors import GuiderailError
from guiderail.studies.excavation.config import ExcavationArm
from guiderail.studies.excavation.evaluation.episode import Case
from guiderail.studies.excavation.evaluation.shift import Shift
from guiderail.studies.excavation.guidance import guides
from guiderail.studies.excavation.guidance.cuts import partition_sites
from guiderail.studies.excavation.learning import networks, policy_file
from guiderail.studies.excavation.learning.policy import Policy

ALONE = ExcavationArm(guide="none", machines=1)
HALVES = ExcavationArm(guide="none", machines=2, partition="manual")


def results(laptop, settings, maps, policy=None):
    laptop = laptop.model_copy(update={"max_steps": 400})
    levels = [level for level in maps for _ in maps[level]]
    sites = [(map, (at, len(level))) for level in maps for at, map in enumerate(maps[level])]
    made = partition_sites(laptop.partitioning(settings), sites)
    cases = [
        Case(level, 1, map, partition, seeds)
        for level, (map, seeds), partition in zip(levels, sites, made, strict=True)
    ]
    worked = Shift(laptop.working(settings), "none", guides.Rule(), policy).work(cases)
    return pd.DataFrame({"level": episode.case.level} | episode.measures for episode in worked)


@pytest.fixture(scope="module")
def theirs(reference):
    (path,) = reference("terra/policy/*.safetensors")
    return Policy.load(path)


@pytest.mark.reference
def test_the_imported_excavation_policy_gives_the_reference_logits(reference, theirs):
    (path,) = reference("terra/policy/checks.npz")
    with np.load(path, allow_pickle=False) as checks:
        maps = np.stack([checks[name] for name in ("traversability", "target", "dumpable")], 1)
        numbers = (checks[name].astype(np.int32) for name in ("agent", "local", "history"))
        seen = Observation(*numbers, bits.pack(maps > 0), bits.pack(maps < 0))
        logits, value = jax.jit(networks.apply, static_argnums=0)(*theirs, seen)
        np.testing.assert_allclose(logits, checks["logits"], atol=1e-3)
        np.testing.assert_allclose(value, checks["value"].ravel(), atol=1e-3)
    assert sum(leaf.size for leaf in jax.tree.leaves(theirs.params)) == 367_152


@pytest.mark.slow
@pytest.mark.reference
def test_the_imported_excavation_policy_works_as_it_did(laptop, theirs, evaluation_maps):
    episodes = results(laptop, ALONE, evaluation_maps, theirs)
    levels = episodes.groupby("level", sort=False)
    assert episodes["completed"].mean() >= 0.92
    assert levels["completed"].sum().min() >= 27
    for found, stated in (
        (levels["rounds"].median(), (87, 20, 50, 52, 79, 82)),
        (levels["path_efficiency"].mean(), (4.2, 7.5, 5.4, 6.2, 6.2, 6.2)),
        (levels["workspace_efficiency"].mean(), (10.0, 21.4, 13.2, 13.5, 14.5, 14.5)),
    ):
        assert found.tolist() == pytest.approx(stated, rel=0.25)


@pytest.mark.slow
@pytest.mark.reference
def test_two_machines_share_excavation_sites_under_it(laptop, theirs, evaluation_maps):
    maps = {level: evaluation_maps[level][:16] for level in ("foundations", "double")}
    assert results(laptop, HALVES, maps, theirs)["completed"].mean() >= 0.65


@pytest.mark.slow
@pytest.mark.reference
def test_the_planner_completes_the_excavation_maps(laptop, evaluation_maps):
    assert results(laptop, ALONE, evaluation_maps)["completed"].mean() >= 0.9


def test_the_planner_clears_piles_to_a_dump_zone_and_gives_up_on_work_out_of_reach(laptop, site):
    zoned = site((30, 20, 32, 34))
    zoned.target[(zoned.target > 0) & (np.indices((64, 64)) // 8 % 2 == 0).any(axis=0)] = 0
    zoned.terrain[30:33, 22:26] = zoned.terrain[2:5, 50:53] = 1
    walled = site((0, 0, 1, 1), (40, 40, 42, 50))
    walled.obstacle[:20, :20] = ~walled.work[:20, :20]
    in_the_middle = ALONE.model_copy(update={"partition": "manual"})
    episodes = results(laptop, in_the_middle, {"any": [zoned, walled] * 16})
    assert episodes["completed"].tolist() == [1, 0] * 16
    assert episodes["coverage"].tolist() == pytest.approx([1, 33 / 37] * 16)


@pytest.fixture(scope="module")
def arrays():
    """Of Terra's network, under guiderail's names."""
    shapes = jax.eval_shape(networks.initialiser(policy_file.TERRA), jax.random.key(0))
    rng = np.random.default_rng(0)
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): rng.random(leaf.shape, np.float32)
        for path, leaf in jax.tree.leaves_with_path(shapes)
    }


def as_terra_saves(arrays, monkeypatch, protocol, kind):
    module = ModuleType("terra.config")
    module.EnvConfig = namedtuple("EnvConfig", "tile_size", module="terra.config")
    monkeypatch.setitem(sys.modules, "terra", module)
    monkeypatch.setitem(sys.modules, "terra.config", module)
    params, theirs = {}, {ours: name for name, ours in policy_file.RENAMED.items()}
    for name, array in arrays.items():
        start = next(filter(name.startswith, theirs))
        *keys, last = name.replace(start, theirs[start], 1).split("/")
        node = params
        for key in keys:
            node = node.setdefault(key, {})
        node[last] = kind(array)
    saved = {"env_config": module.EnvConfig(np.float32(1)), "model": {"params": params}}
    return pickle.dumps(saved, protocol)


@pytest.mark.parametrize(
    ("protocol", "kind"), [(4, jax.device_put), (4, np.asfortranarray), (5, np.asarray)]
)
def test_terras_pickle_gives_its_weights(tmp_path, monkeypatch, arrays, protocol, kind):
    (tmp_path / "a.PKL").write_bytes(as_terra_saves(arrays, monkeypatch, protocol, kind))
    Policy.load(tmp_path / "a.PKL").save(tmp_path / "b.safetensors")
    network, read = policy_file.read_policy(tmp_path / "b.safetensors")
    assert network.kind == "terra"
    np.testing.assert_equal(read, arrays)


def test_a_pickle_off_the_allow_list_is_refused_without_running(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for protocol in range(6):
        (tmp_path / "a.pkl").write_bytes(pickle.dumps({"model": Maker()}, protocol))
        with pytest.raises(GuiderailError, match=r"a\.pkl: .*mkdir is not on the allow-list"):
            Policy.load(tmp_path / "a.pkl")
    assert not (tmp_path / "made").exists()


def test_any_other_file_is_refused_by_name(tmp_path, monkeypatch, arrays):
    looped = {}
    looped["params"] = looped
    wheeled = arrays | {"policy/dense2/bias": np.zeros(9, np.float32)}
    for name, content, message in (
        ("a.pkl", as_terra_saves(arrays, monkeypatch, 4, np.asarray)[:9000], "is no pickle"),
        ("a.pkl", b"})" + b"2\x86" * 99 + b"Ns.", "a tuple holds over 1,000 values"),
        ("a.pkl", b"})" + b"\x85" * 10**6 + b"Ns.", "a tuple holds over 1,000 values"),
        ("a.pkl", b"\x80\x04\x82\x01.", "reaches outside the file"),
        ("a.pkl", pickle.dumps([1]), "is no Terra checkpoint"),
        ("a.pkl", pickle.dumps({"model": looped}), "nested too deeply"),
        ("a.pkl", as_terra_saves(arrays, monkeypatch, 4, np.float64), "not float32"),
        ("a.pkl", as_terra_saves(wheeled, monkeypatch, 4, np.asarray), "does not fit"),
        ("a.safetensors", b"text", "is no policy"),
        ("a.safetensors", safetensors.numpy.save({"w": np.ones(1)}), "another kind of weights"),
    ):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(GuiderailError, match=f"{name}: .*{message}"):
            Policy.load(tmp_path / name)
