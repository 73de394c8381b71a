"""One call of Snakemake: what the Snakefile asks of the plan."""

import atexit
import gc
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from guiderail.errors import GuiderailError, in_words
from guiderail.io.files import json_text, read_json, write_atomic
from guiderail.io.text import plain
from guiderail.pipeline import layout
from guiderail.pipeline.advice import closing_lines
from guiderail.pipeline.cache.receipts import Status, accept_hint, set_aside, survey
from guiderail.pipeline.partial_report import REPORT_FOLLOWS, verdict_lines
from guiderail.pipeline.plan.config import chosen_experiment, load_experiment
from guiderail.pipeline.plan.nodes import Node, Plan, not_run
from guiderail.pipeline.plan.planner import make_plan
from guiderail.pipeline.schedulers import dvc_lock, patches
from guiderail.pipeline.schedulers.failures import Failures
from guiderail.pipeline.schedulers.forcing import forced_by_snakemake
from guiderail.pipeline.schedulers.gpus import local_gpus
from guiderail.pipeline.schedulers.terminal import BRIEF, Progress
from guiderail.pipeline.upgrade import outdated_workflow

# Jobs on a cluster parse the Snakefile again. This leads them to the plan that they were
# submitted under, whatever has become of config since.
VARIABLE = "GUIDERAIL_LAUNCH"
EMBEDDED_MODEL, GPU = "embedded_model", "gpu"  # resources of the rules in workflow/rules/common.smk
GUIDERAIL = [sys.executable, "-P", "-m", "guiderail"]  # -P: see layout.expose_modules


class Launch:
    program = GUIDERAIL

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        gc.set_threshold(100_000)  # as in `cli`: planning makes many objects, and little garbage
        self._workflow, self._started = workflow, time.time()
        if not workflow.is_main_process:
            self.folder = Path(os.environ[VARIABLE])
            self.plan = Plan.read(self.folder / "plan.json")
            return
        self.folder = Path(".snakemake", "guiderail", uuid4().hex)
        try:
            for file in outdated_workflow():
                raise GuiderailError(f"{file} is from an earlier release; run `guiderail upgrade`")
            self.plan = make_plan(load_experiment(_experiment(config)))
            write_atomic(self.folder / "plan.json", self.plan.model_dump_json())
            write_atomic(self.folder / "stale", "")
        except (GuiderailError, OSError) as error:
            sys.exit(f"error: {plain(in_words(error))}")
        sys.stderr.writelines(self.plan.warnings)
        os.environ[VARIABLE] = str(self.folder)
        if "snakemake_executor_plugin_slurm" in sys.modules:  # before its first pause
            patches.stop_slurm_promptly()
        # A job that waited for its turn with the model would hold a core.
        workflow.register_resource(EMBEDDED_MODEL, 1)
        self._held, self._interrupted = ExitStack(), False
        self._studies_run = set[str]()  # whose verdicts end the run
        self._answerer: subprocess.Popen[bytes] | None = None
        # Snakemake calls no handler when it has nothing to do, though config may have changed.
        atexit.register(self._finish)

    @cached_property
    def _forced(self) -> set[str]:
        """Snakemake knows its flags only once it has read the Snakefile."""
        if self._workflow.is_main_process:
            return forced_by_snakemake(self.plan, self._workflow.dag_settings)
        return set(read_json(self.folder / "forced.json"))

    @cached_property
    def _status(self) -> dict[str, Status]:
        try:
            return survey(self.plan, self._forced) if self._workflow.is_main_process else {}
        except (GuiderailError, OSError) as error:
            sys.exit(f"error: {plain(in_words(error))}")

    def asker(self, kind: str) -> Callable[[Callable[[Node], Any]], Callable[[Any], Any]]:
        """Turns a function of a stage into a function of a rule's wildcards."""
        return lambda function: lambda wildcards: function(self._node(kind, wildcards))

    def _node(self, kind: str, wildcards: Any) -> Node:
        parts = (wildcards.get("study"), kind, wildcards.get("name"))
        try:
            return self.plan.node("/".join(filter(None, parts)))
        except GuiderailError as error:
            sys.exit(f"error: {error}")

    def priority(self, node: Node) -> int:
        """The first study gives early figures. Stages that ask a model take turns, so come next."""
        return 2 if node.id.startswith(f"{self.plan.studies[0]}/") else int(bool(node.model))

    def partition(self, node: Node) -> str | None:
        """A rule's resource hides the profile's default, so the default is passed on by hand."""
        defaults = self._workflow.resource_settings.default_resources
        usual = defaults.get("slurm_partition").raw if defaults else None
        return node.resources.partition or (str(usual).strip("'\"") if usual else None)

    def inputs(self, node: Node) -> tuple[list[str], list[str]]:
        """Inputs whose time Snakemake must ignore, and those that it must heed.

        Receipts decide, and Snakemake is told the answer: a stale stage gets a file made just now.
        """
        receipts = {n: str(self.plan.receipt(self.plan.nodes[n])) for n in node.needs.values()}
        if not self._workflow.is_main_process:
            return [], list(receipts.values())
        ignored = [path for id, path in receipts.items() if self._status[id].done]
        heeded = [path for id, path in receipts.items() if not self._status[id].done]
        # A stage with no output at all runs only if something that is wanted needs it.
        outputs = [self.plan.receipt(node), *self.plan.public_files(node)]
        if self._status[node.id].stale and any(path.exists() for path in outputs):
            heeded.append(str(self.folder / "stale"))
        return ignored, heeded

    def receipts(self, target: str) -> list[str]:
        """Of `all`, of a study, or of every stage of a kind."""
        if target in self.plan.left_out:
            sys.exit(f"error: {not_run(target, self.plan.left_out[target])}")
        return [
            str(self.plan.receipt(node))
            for node in self.plan.nodes.values()
            if target in ("all", node.kind, node.study)
        ]

    @property
    def studies(self) -> list[str]:
        return [*self.plan.studies, *self.plan.left_out]

    def why(self, node: Node) -> str:
        reason = self._status[node.id].reason if self._status else None
        return f"{node.id} ({reason})" if reason else node.id

    def options(self, node: Node) -> list[str]:
        """Of `guiderail stage`."""
        force = ["--force"] if node.id in self._forced else []
        return ["--plan", str(self.folder / "plan.json"), "--failures", str(self.folder), *force]

    def start(self) -> None:
        try:
            self._held.enter_context(layout.sole_run(self.plan.experiment))
            self._held.enter_context(set_aside(self.plan, self._status))
            write_atomic(self.folder / "forced.json", json_text(sorted(self._forced)))
        except (GuiderailError, OSError) as error:
            atexit.unregister(self._finish)
            shutil.rmtree(self.folder)
            sys.exit(f"error: {plain(in_words(error))}")
        if hint := accept_hint(self._status):
            print(f"note: {hint}", file=sys.stderr)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            with suppress(ValueError):  # Snakemake's Python API may call from another thread
                signal.signal(signal.SIGINT, self._on_interrupt)
        if not self._workflow.local_exec:  # on a cluster, each job has memory of its own
            self._workflow.register_resource(EMBEDDED_MODEL, len(self.plan.nodes))
            patches.watch_slurm_jobs(self._on_slurm_state)
        elif any(node.resources.gpus for node in self.plan.nodes.values()):
            self._limit_gpus()
        patches.rest_between_jobs(self._workflow.scheduler)
        self._show_progress()
        if self.plan.asking.relay:
            answer = ["answer", self.plan.experiment, "--plan", str(self.folder / "plan.json")]
            command = [*GUIDERAIL, *answer, "--until-input-ends"]
            self._answerer = subprocess.Popen(command, stdin=subprocess.PIPE)

    def _show_progress(self) -> None:
        """With --verbose or --quiet, Snakemake's own output stays as it is."""
        dag, output = self._workflow.dag, self._workflow.output_settings
        by_receipt = {str(self.plan.receipt(node)): node for node in self.plan.nodes.values()}
        made = ((job, str(path)) for job in dag.needrun_jobs() for path in job.output)
        todo = {dag.jobid(job): by_receipt[path] for job, path in made if path in by_receipt}
        self._studies_run = {node.study for node in todo.values() if node.kind == "summary"}
        self._studies_run |= {*self.plan.studies} & {*self._workflow.dag_settings.targets}
        if any(node.kind == "report" for node in todo.values()):
            self._studies_run = {*self.plan.studies}
            (self.folder / REPORT_FOLLOWS).touch()
        if output.verbose or output.quiet:
            return
        progress = self._held.enter_context(closing(Progress(self.folder, todo)))
        for handler in logging.getLogger("snakemake.logging").handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(progress)
        if self._workflow.local_exec:
            os.environ[BRIEF] = "1"

    def _limit_gpus(self) -> None:
        """With too few, a stage must still start, to say so. `--resources gpu=N` may lower it."""
        most = max(len(local_gpus()), *(node.resources.gpus for node in self.plan.nodes.values()))
        given = self._workflow.scheduler.resources.get(GPU, most)
        self._workflow.register_resource(GPU, min(most, given))

    def _on_interrupt(self, *_: object) -> None:
        """Snakemake waits for its jobs, which hear of Ctrl-C only if it came from a terminal."""
        import psutil

        self._interrupted = True
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if child.cmdline()[1 : len(GUIDERAIL)] == GUIDERAIL[1:]:
                    child.send_signal(signal.SIGINT)
        raise KeyboardInterrupt

    def _on_slurm_state(self, job: str, state: str) -> None:
        if message := Failures(self.folder).ended_by_slurm(self.plan, job, state):
            print(f"warning: {message}", file=sys.stderr)

    def _finish(self) -> None:
        gc.freeze()  # or Python would search every object for garbage as it exits
        if self._answerer:
            self._answerer.communicate()
        # On a cluster, these would otherwise lie only in the jobs' own logs.
        failures = Failures(self.folder)
        killed = () if self._interrupted else failures.killed(self.plan)
        messages = [f"error: {plain(message)}" for message in (*failures.refusals(), *killed)]
        if messages and len(self.plan.studies) > 1:
            report = f"`guiderail report {self.plan.experiment}` reports on those that finished"
            messages.append(f"--keep-going runs the other studies, and {report}")
        sys.stderr.writelines(f"{message}\n" for message in messages)
        ran = self._workflow.executor_plugin and not self._workflow.dryrun
        if self._interrupted:  # recording can take a minute, and the next call does it
            print("stopped; the same command resumes", file=sys.stderr)
        elif ran and dvc_lock.unrecorded(self.plan):
            # In a process of its own: DVC needs threads, which an exiting Python refuses.
            command = [*GUIDERAIL, "plan", self.plan.experiment, "--record"]
            subprocess.run(command, check=False)
        shutil.rmtree(self.folder, ignore_errors=True)
        if ran and not messages and "guidance" in self._workflow.dag_settings.targets:
            sys.stderr.writelines(f"{plain(line)}\n" for line in closing_lines(self.plan))
        if self._studies_run and not self._interrupted and not self._workflow.output_settings.quiet:
            lines = verdict_lines(self.plan, self._studies_run, self._started)
            sys.stderr.writelines(f"{plain(line)}\n" for line in ("", *lines))
        self._held.close()


def _experiment(config: dict[str, Any]) -> str:
    for key in config.keys() - {"experiment"}:
        raise GuiderailError(f"--config takes only experiment=NAME; put '{key}' in that experiment")
    return str(config["experiment"]) if config else chosen_experiment()
