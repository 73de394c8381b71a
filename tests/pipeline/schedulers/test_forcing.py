from types import SimpleNamespace

import pytest

from guiderail.pipeline.schedulers import forcing


def test_snakemakes_flags_name_the_stages_that_run_afresh(here):
    plan = here.plan()

    def forced(**flags):
        usual = {"forceall": False, "forcerun": (), "forcetargets": False, "targets": ("all",)}
        return forcing.forced_by_snakemake(plan, SimpleNamespace(**usual | flags))

    trains = {id for id in plan.nodes if "/train/" in id}
    receipt = "results/smoke/say_select/train/model/receipt.json"
    assert forced() == forced(targets=[receipt]) == set()
    assert forced(forceall=True) == set(plan.nodes)
    assert forced(forcerun=["run_train"]) == forced(forcetargets=True, targets=["train"]) == trains
    assert forced(forcerun=[here / receipt]) == {"say_select/train/model"}


@pytest.mark.parametrize(
    ("flags", "forces"),
    [("", False), ("-f", True), ("-sf", True), ("--force-downstream", True), ("-s --pull", False)],
)
def test_dvcs_flags_are_read_from_its_command_line(monkeypatch, flags, forces):
    words = ["python", "/bin/dvc", "repro", *flags.split(), "figure"]
    parents = [SimpleNamespace(cmdline=lambda: words, pid=1, create_time=lambda: 2)]
    monkeypatch.setattr("psutil.Process.parents", lambda _: parents)
    assert not forcing.forcing_dvc()
    monkeypatch.setenv("DVC_ROOT", ".")
    assert bool(forcing.forcing_dvc()) == forces
