import signal
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from guiderail.errors import GuiderailError, Terminated
from guiderail.rl import checkpoint, loop


class CrashError(Exception):
    pass


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "MIN_SAVE_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVE_SHARE", float("inf"))
    place = SimpleNamespace(
        seed=0, checkpoints=tmp_path / "checkpoints", events=tmp_path / "events"
    )

    def run(crash_at=None):
        run.iterations = []

        def iterate(state, index):
            if index == crash_at:
                raise CrashError
            run.iterations.append(index)
            total = state["total"] + index
            return {"total": total}, [{"step": index, "total": float(total)}]

        return loop.train(place, {"total": np.float32(0)}, iterate, 6)

    run.place = place
    with pytest.raises(CrashError):
        run(crash_at=4)
    return run


def test_it_resumes_with_its_history_and_whole_curves(train):
    state, history = train()
    assert (state["total"], state["total"].shape, train.iterations) == (15, (), [4, 5])
    assert [row["total"] for row in history] == [0, 1, 3, 6, 10, 15]
    events = EventAccumulator(str(train.place.events)).Reload().Scalars("total")
    assert [event.value for event in events] == [0, 1, 3, 6, 10, 15]


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-40] + b"\x01" * 40, lambda b: b""]
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(train, caplog, damage):
    latest = train.place.checkpoints / checkpoint.LATEST
    latest.write_bytes(damage(latest.read_bytes()))
    assert (train()[0]["total"], train.iterations) == (15, [3, 4, 5])
    assert "is damaged" in caplog.text


def test_a_run_that_diverges_stops_and_is_named(tmp_path):
    place = SimpleNamespace(seed=7, checkpoints=tmp_path, events=tmp_path / "events")
    start = {"weight": np.float32(1), "never measured": np.float32("nan")}
    assert loop.train(place, start, lambda state, _: (state, []), 1)[0]["weight"] == 1
    with pytest.raises(GuiderailError, match="seed 7 diverged by iteration 2 of 3"):
        loop.train(place, start, lambda state, _: (state | {"weight": np.float32("nan")}, []), 3)
    assert checkpoint.load(tmp_path, start).state["weight"] == 1


def test_it_trains_outside_the_main_thread(train):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(train).result()[0]["total"] == 15


def test_sigterm_saves_the_iteration_in_hand_and_stops(tmp_path):
    place = SimpleNamespace(seed=0, checkpoints=tmp_path, events=tmp_path / "events")

    def iterate(state, index):
        if index == 2:
            signal.raise_signal(signal.SIGTERM)
        return state + 1, []

    with pytest.raises(Terminated):
        loop.train(place, np.float32(0), iterate, 9)
    assert checkpoint.load(tmp_path, np.float32(0)).state == 3
