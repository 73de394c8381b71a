"""`guiderail.run` on several cores, from scripts that have no main guard."""

import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import nbformat
import psutil
import pytest
from nbclient import NotebookClient

import guiderail
from guiderail import GuiderailError
from support.project import Project, wait_for

SCRIPT = '''
import json, logging, os, sys, threading, time, traceback, warnings
from pathlib import Path

import gymnasium

import guiderail
from guiderail.pipeline.reads.events import unheard

CALLER = os.getpid()


def is_training():
    calls = (f for f, _ in traceback.walk_stack(None) if f.f_code.co_name == "each_seed")
    return any(call.f_locals["self"].node.kind == "train" for call in calls)


def wait_until(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def meet():
    """Neither process trains on until the other does too."""
    Path(f"{os.getpid()}.pid").touch()
    with unheard():  # it changes no result
        wait_until(lambda: len(list(Path().glob("*.pid"))) > 1)


def in_training():
    meet()


class Signs(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if is_training():
            in_training()
        self.sign = int(self.np_random.integers(2))
        return self.sign, {}

    def step(self, action):
        return 0, float(action == self.sign), True, False, {}


gymnasium.register("Signs-v0", Signs)
KEYS = {
    "instruction": "Obey.",
    "actions": ("left", "right"),
    "describe": lambda sign: f"the sign says {('left', 'right')[sign]}",
    "seeds": 3,
    "samples": 20,
    "steps": 64,
    "episodes": 4,
    "ppo": {"num_envs": 2, "num_steps": 8, "epochs": 1, "minibatches": 1},
    "figures": {"results": None, "learning_curves": None},
    "progress_bar": False,
    "workers": 2,
}
UNGUIDED = {"arms": dict.fromkeys(["novelty", "model", "scripted"])}


def run(**keys):
    return guiderail.run("Signs-v0", **KEYS | keys)
'''


def start(*parts):
    Path("script.py").write_text(SCRIPT + "".join(map(textwrap.dedent, parts)))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "script.py"], start_new_session=True, **pipes)


def output_of(*parts):
    script = start(*parts)
    output = script.communicate(timeout=600)[0]
    assert script.returncode == 0, output
    return output


def results_in(folder):
    files = sorted(Path(folder, "results").rglob("*"))
    paths = (p for p in files if p.suffix in (".csv", ".safetensors"))
    found = {path.relative_to(folder): path.read_bytes() for path in paths}
    assert {path.suffix for path in found} == {".csv", ".safetensors"}
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_two_workers_give_the_bytes_of_one_and_pass_on_their_warnings():
    output = output_of(
        "KEYS |= {'rule': lambda sign: sign, 'arms': {'novelty': None, 'model': None}}",
        """
        def in_training():
            meet()
            assert os.getpid() != CALLER or KEYS['workers'] == 1
            if os.getpid() != CALLER:
                warnings.warn("a worker's doubt")
            if not getattr(logging, "has_warned", False):
                logging.has_warned = True
                logging.getLogger("guiderail.test").warning("everyone's doubt")

        two, KEYS["workers"] = run(folder="two"), 1
        print("trained", two.trained, run(folder="one").trained)
        """,
    )
    assert results_in("two") == results_in("one")
    trained = len(list(Path("one").glob("results/*/*/train/*/seed_*")))
    assert f"trained {trained} {trained}" in output
    assert "UserWarning: a worker's doubt" in output
    assert output.count("everyone's doubt") == 2  # once in each call


def test_workers_share_the_runs_of_a_stage_and_take_up_a_new_function():
    output = output_of("""
        for prize in (1.0, 5.0):
            Signs.step = lambda self, action: (0, prize, True, False, {})
            for pid in Path().glob("*.pid"):
                pid.unlink()
            result = run(folder="runs", **UNGUIDED)
            print(result.trained, set(result.episodes["return"]))
        """)
    assert re.search(r"3 \{1}\n.* again: functions changed: Signs-v0\n.*\n3 \{5}\n", output)


@pytest.mark.slow
def test_in_a_notebook_workers_take_up_a_cell_that_was_run_again():
    call = "print(set(run(**UNGUIDED).episodes['return']))"
    edit = "Signs.step = lambda self, action: (0, {}, True, False, {{}})"
    forget = "for pid in Path().glob('*.pid'): pid.unlink()"
    cells = SCRIPT, edit.format(2), call, forget, edit.format(3), call
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=300).execute()
    printed = [output.text for cell in notebook.cells for output in cell.outputs]
    assert printed == ["{2}\n", "{3}\n"]


@pytest.mark.slow
def test_a_trainer_that_uses_pytorch_gives_the_bytes_of_one_worker():
    output_of("""
        from stable_baselines3 import PPO

        def trainer(env, seed, steps):
            agent = PPO("MlpPolicy", env, seed=seed, n_steps=64, device="cpu").learn(steps)
            Path(f"{KEYS['workers']}-{seed}.weights").write_text(
                repr([weights.tolist() for weights in agent.policy.parameters()])
            )
            return lambda sign: agent.predict(sign, deterministic=True)[0]

        del KEYS["ppo"]
        for KEYS["workers"] in (2, 1):
            run(**UNGUIDED, trainer=trainer)
        """)
    for seed in range(3):
        assert Path(f"2-{seed}.weights").read_text() == Path(f"1-{seed}.weights").read_text()


@pytest.mark.slow
def test_two_workers_give_the_bytes_of_snakemake(tmp_path):
    """test_schedulers.py holds DVC to Snakemake's."""
    keys = {"environment": "FrozenLake-v1", "seeds": 4, "steps": 4096, "episodes": 4}
    keys |= {"arms": {"model": None, "scripted": None}, "samples": 500}
    keys |= {"instruction": "Cross.", "actions": ["left", "down", "right", "up"]}
    keys |= {"figures": {"results": None, "learning_curves": None}}
    project = Project.create(tmp_path / "project", "gymnasium")
    project.experiment(json.dumps({"studies": {"gymnasium": keys}}))
    project.run("snakemake", "all")
    output_of(f"guiderail.run(**{keys}, folder='two', workers=2)")
    assert list(results_in("two").values()) == list(results_in(project.root).values())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("1 / 0", "raised ZeroDivisionError in script.py"),
        ("os.kill(os.getpid(), 9)", "a worker process died (Killed)"),
    ],
)
def test_a_workers_fault_stops_the_call(fault, message):
    output = output_of(f"""
        def in_training():
            meet()
            if os.getpid() != CALLER:
                {fault}

        try:
            run(**UNGUIDED, steps=10_000_000)
        except guiderail.GuiderailError as error:
            print("refused:", error)
        """)
    assert "refused: train/" in output
    assert message in output
    assert "Traceback" not in output


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_call_leaves_no_process_and_resumes_to_the_same_bytes(stop):
    halts = """
        resets = []

        def in_training():
            meet()
            resets.append(None)
            with unheard():
                resumed = Path("resumed.flag").is_dir()
            if len(resets) > 100 and not resumed:
                Path(f"{os.getpid()}.halted").touch()
                time.sleep(0.05)

        KEYS |= UNGUIDED | {"steps": 1024}
        run(folder="stopped")
        run(folder="unbroken", workers=1)
        """
    script = start(halts)
    wait_for(lambda: len(list(Path().glob("*.halted"))) == 2 or script.poll() is not None)
    children = psutil.Process(script.pid).children(recursive=True)
    os.killpg(script.pid, stop)
    output = script.communicate(timeout=60)[0]
    assert children
    wait_for(lambda: all(map(has_ended, children)), 10 if stop == signal.SIGKILL else 0)
    assert output.count("Traceback") == (stop == signal.SIGINT)  # the caller's own
    Path("resumed.flag").mkdir()
    output_of(halts)
    assert results_in("stopped") == results_in("unbroken")
    made = Path("stopped").glob("results/*/*/train/*/provenance.json")
    assert any(run["resumed"] for p in made for run in json.loads(p.read_text())["runs"].values())


def test_what_a_worker_cannot_have_runs_in_the_callers_process():
    Path("mine.py").write_text("SIDE = 0\n")
    output = output_of("""
        import mine

        def in_training():
            assert os.getpid() == CALLER

        lock = threading.Lock()
        run(**UNGUIDED, describe=lambda sign: f"{sign} {lock.locked()}")

        def trainer(env, seed, steps):
            env.reset()
            for _ in range(steps):
                env.step(0)
                env.reset()
            return lambda sign: mine.SIDE

        mine.SIDE = 1
        run(**UNGUIDED, trainer=trainer, ppo={}, workers=3)
        """)
    assert output.count("`describe` cannot be pickled") == 1
    assert output.count("`trainer` is not the same in a new process") == 1


@pytest.mark.slow
def test_an_embedded_model_is_loaded_once_and_moves_the_bar(small_model):
    output = output_of(
        f"KEYS['model'] = {small_model!r}",
        """
        logging.basicConfig(level="INFO", format="%(message)s")
        KEYS |= {"progress_bar": True, "seeds": 2}
        KEYS["arms"] = dict.fromkeys(["novelty", "scripted", "blind", "scrambled"])
        KEYS["arms"]["other"] = {"guide": "model", "instruction": "Do as told."}
        run(folder="two")
        print("and then one")
        run(folder="one", workers=1)
        """,
    )
    assert results_in("two") == results_in("one")
    for call in output.split("and then one"):
        assert call.count("on the CPU") + call.count("on the GPU") == 1
        assert "guidance/model: answer" in call


@pytest.mark.parametrize("workers", [0, -1, 1.5, True, "2"])
def test_a_count_that_is_none_is_refused(workers):
    with pytest.raises(GuiderailError, match="workers: should be 1 or more"):
        guiderail.run("CartPole-v1", workers=workers)
