"""A copy of this repository in a scratch folder, driven as a user would drive it."""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import chdir
from functools import cache
from pathlib import Path
from types import ModuleType

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from guiderail.cli import app
from guiderail.pipeline.arithmetic import fix_arithmetic
from guiderail.pipeline.cache.receipts import survey
from guiderail.pipeline.plan.config import chosen_experiment, load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.pipeline.reads.watch import Watch
from guiderail.pipeline.runner import perform_stage, prepare_process

ROOT = Path(__file__).parents[2]
SUPPORT = Path(__file__).parent
PARTS = ("Snakefile", "config", "prompts", "profiles", "workflow", "constraints.txt")
DOTFILES = (".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", "results/README.md")
# Eleven stages, for the schedulers.
SMALL = """
    extends: smoke
    studies:
      say_select:
        arms: {unguided: null, scripted: null, blind: null}
        figures: {learning_curves: null, results: null}
"""


_libraries = set()  # modules that `forget_modules` need not look at again


def lacking(reason):
    """A user's machine may lack a program. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def needs_slurm():
    if os.geteuid() or not all(map(shutil.which, ("slurmctld", "slurmd", "munged", "ip"))):
        lacking("needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2")


def shipped(experiment, study):
    with chdir(ROOT):
        return load_experiment(experiment).studies[study][1]


def run_stage(plan, node, **options):
    """As a job does, but in this process."""
    prepare_process(node)
    with Watch(plan.folders, plan.experiment).watching() as watch:
        perform_stage(plan, node, watch, **options)


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@cache
def _experiments_of(study):
    texts = {}
    for path in (ROOT / "config/experiments").iterdir():
        experiment = YAML(typ="safe").load(path)
        studies = experiment["studies"]
        experiment["studies"] = {study: studies[study]} if studies.get(study) is not None else {}
        texts[path.name] = json.dumps(experiment)
    return texts


class Project:
    def __init__(self, root):
        self.root = root
        self.env = {}

    @classmethod
    def create(cls, root, study="say_select"):
        """Its experiments keep only one of the studies."""
        for part in (*PARTS, *DOTFILES):
            (root / part).parent.mkdir(parents=True, exist_ok=True)
            if (ROOT / part).is_dir():
                shutil.copytree(ROOT / part, root / part, copy_function=shutil.copyfile)
            else:
                shutil.copy(ROOT / part, root / part)
        (root / "slurm").symlink_to((ROOT / "slurm").readlink())
        for name, text in _experiments_of(study).items():
            (root / "config/experiments" / name).write_text(text)
        project = cls(root)
        project.run("git", "init", "-q")
        project.write("config/config.yaml", "experiment: smoke")
        return project

    def with_source(self):
        """As in a clone: the programs that it starts run its own copy, which a test may edit."""
        shutil.copytree(ROOT / "src", self / "src")
        return self

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return Project(root)

    def clone(self, root):
        """Through git and a DVC remote, as a colleague gets it."""
        self.run("dvc", "remote", "add", "-df", "shared", str(root.with_name("remote")))
        self.run("git", "add", "-A")
        self.run(
            "git", "-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qm", "run"
        )
        self.run("dvc", "push")
        self.run("git", "clone", "-q", ".", str(root))
        return Project(root)

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, text):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_text(textwrap.dedent(text), "utf-8")

    def append(self, path, text):
        (self / path).write_text((self / path).read_text() + text)

    def replace(self, path, old, new):
        text = (self / path).read_text()
        assert old in text
        (self / path).write_text(text.replace(old, new))

    def experiment(self, text, name="mine"):
        self.write(f"config/experiments/{name}.yaml", text)
        self.write("config/config.yaml", f"experiment: {name}")

    def start(self, *command):
        paths = (self / "site", self / "src", SUPPORT / "plugin", SUPPORT / "site")
        env = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "PWD": str(self.root),
        }
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=env | self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, fails=False):
        process = self.start(*map(str, command))
        output = process.communicate(timeout=900)[0]
        assert bool(process.returncode) == fails, output
        return output

    def stage(self, id, *options, fails=False):
        name = (self / "config/config.yaml").read_text().split()[-1]
        return self.run("guiderail", "stage", name, id, *options, fails=fails)

    def plan(self):
        return make_plan(load_experiment(chosen_experiment()))

    def run_here(self, *ids, **options):
        """These stages or all, in turn in this process, which spares each its imports."""
        plan = self.plan()
        try:
            for id in ids or plan.nodes:
                self.forget_modules()
                run_stage(plan, plan.nodes[id], **options)
        finally:
            # No other variable is put back: a library sets its own once, as it is imported.
            fix_arithmetic(threads=1)
            self.forget_modules()

    def forget_modules(self):
        """Those of the test's own, in the project or beside it, as a new process would."""
        for name in sys.modules.keys() - _libraries:
            module = sys.modules[name]
            file = isinstance(module, ModuleType) and vars(module).get("__file__")
            if file and file.startswith(f"{self.root.parent}/"):
                del sys.modules[name]
            elif file and file.startswith(sys.prefix):
                _libraries.add(name)
        importlib.invalidate_caches()

    def stale(self):
        """Why each stage must run, without those that only wait for another."""
        self.forget_modules()
        return {id: status.stale for id, status in survey(self.plan()).items() if status.stale}

    def command(self, *arguments):
        """What `guiderail` prints, from this process."""
        self.forget_modules()
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        self.forget_modules()
        return result.output

    def snakemake(self, *arguments):
        """The stages that ran or, with -n, would."""
        output = self.run("snakemake", *arguments)
        return short(
            re.findall(
                r"^(?:Job \d+:|\[\d+/\d+ done.*?\]) (\S+/\S+|report)\b", output, re.MULTILINE
            )
        )

    def dvc_repro(self, *arguments):
        output = self.run("dvc", "repro", *arguments)
        return short(re.findall(r"^> guiderail stage \S+ (\S+)", output, re.MULTILINE))

    def assert_idle(self, experiment=None):
        chosen = ("--config", f"experiment={experiment}") if experiment else ()
        assert "Nothing to be done" in self.run("snakemake", "all", "-n", *chosen)
        assert self.stale_for_dvc() == {"plan"}

    def stale_for_dvc(self):
        return {name.rpartition(":")[2] for name in json.loads(self.run("dvc", "status", "--json"))}

    def tables(self, experiment):
        folder = self / "results" / experiment
        found = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*.csv")}
        assert found
        return found

    def trained_runs(self):
        return len(list((self / "store/runs").glob("*/finished.json")))


def short(ids):
    return {id.partition("/")[2] or id for id in ids}
