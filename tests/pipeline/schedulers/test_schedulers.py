"""Snakemake and DVC agree on what is done, and rerun no more and no less than a change needs."""

import os
import re
import shutil

import pytest

from guiderail.pipeline.cache.receipts import Receipt
from support import picks
from support.project import SMALL, wait_for

pytestmark = pytest.mark.slow

PROMPT = "prompts/say_select/same_number.txt"
CONFIG = "config/experiments/mine.yaml"
FIGURE = "results/mine/figures/say_select/listener_policy.png"
CLOSING = {"summary", "figure/listener_policy", "leaderboard", "report"}


def of_arms(*arms):
    return {f"{kind}/{arm}" for kind in ("guidance", "train", "evaluate") for arm in arms}


def test_after_snakemake_nothing_is_left_even_if_every_file_is_touched(finished):
    finished.assert_idle()
    for path in sorted(finished.root.rglob("*"), reverse=True):
        os.utime(path)
    finished.assert_idle()
    assert finished.dvc_repro() == set()


def test_dvc_from_nothing_gives_the_same_bytes_and_leaves_snakemake_nothing(project, finished):
    project.experiment(SMALL)
    project.run("guiderail", "plan")
    assert project.dvc_repro() == of_arms("model", "scrambled") | CLOSING
    assert project.tables("mine") == finished.tables("mine")
    assert (project / FIGURE).read_bytes() == (finished / FIGURE).read_bytes()
    project.assert_idle()
    assert "model/intuitive" in project.run("dvc", "metrics", "show")


def test_a_clone_has_nothing_to_do_and_redraws_from_the_tables_alone(finished, tmp_path):
    clone = finished.clone(tmp_path / "clone")
    clone.run("dvc", "pull")
    assert clone.dvc_repro() == set()
    clone.assert_idle()
    for kind in ("guidance", "train", "evaluate"):
        shutil.rmtree(clone / "results/mine/say_select" / kind)
    (clone / FIGURE).unlink()
    assert clone.snakemake(FIGURE) == {"figure/listener_policy"}
    assert (clone / FIGURE).read_bytes() == (finished / FIGURE).read_bytes()
    assert of_arms("model", "scrambled") <= clone.snakemake("all", "-n")


def test_a_second_experiment_leaves_the_first_alone(finished, tmp_path):
    def first():
        files = [
            finished / "dvc.lock",
            finished / "dvc.yaml",
            *(finished / "results/mine").rglob("*"),
        ]
        return {path: path.read_bytes() for path in files if path.is_file()}

    before = first()
    finished.write(
        "config/experiments/b.yaml", "{extends: mine, studies: {say_select: {seeds: 2}}}"
    )
    finished.run("snakemake", "all", "--config", "experiment=b")
    finished.assert_idle("b")
    finished.replace(
        "config/experiments/b.yaml",
        "seeds: 2",
        "seeds: 2, figures: {listener_policy: {font_size: 7}}",
    )
    assert finished.dvc_repro("dvc/b/dvc.yaml") == {"figure/listener_policy", "report"}
    finished.assert_idle("b")
    assert first() == before

    clone = finished.clone(tmp_path / "clone")
    clone.run("dvc", "pull")
    assert clone.dvc_repro() == clone.dvc_repro("dvc/b/dvc.yaml") == set()
    clone.assert_idle("b")

    # Making it the default hands it the root files, and each experiment keeps its own lock.
    clone.write("config/config.yaml", "experiment: b")
    assert "run `dvc repro` again" in clone.run("dvc", "repro", fails=True)
    assert clone.dvc_repro() == clone.dvc_repro("dvc/mine/dvc.yaml") == set()
    clone.assert_idle("mine")


def test_one_deleted_figure_is_one_job(finished):
    (finished / FIGURE).unlink()
    assert finished.snakemake(FIGURE) == {"figure/listener_policy"}
    finished.assert_idle()


def test_editing_plot_code_reruns_only_figures_and_the_report(finished):
    finished.replace("src/guiderail/report/style.py", "DOTS_PER_INCH = 200", "DOTS_PER_INCH = 90")
    assert finished.snakemake("all", "-n") == {"figure/listener_policy", "report"}
    assert finished.dvc_repro() == {"figure/listener_policy", "report"}
    finished.assert_idle()


def test_a_stage_depends_on_what_it_loaded_and_on_nothing_that_plans_or_asks(finished):
    def reads(id):
        return Receipt.read(finished / f"results/mine/say_select/{id}/receipt.json").reads

    train, asked = reads("train/model"), reads("guidance/model")
    assert {"jax", "jaxlib", "numpy", "python"} <= train.packages.keys()
    assert not {"matplotlib", "rich", "tensorboard", "typer"} & train.packages.keys()
    assert "jinja2" in asked.packages
    assert not {"torch", "transformers"} & asked.packages.keys()
    assert "guiderail/llm/prompt.py" in asked.code
    for one in (train, asked, reads("figure/listener_policy")):
        assert not any(dict(one.only("files", "paths", "folders", "programs")).values())
        assert all(name.startswith("JAX_") for name in one.variables)
        assert not [name for name in one.code if re.search(r"select/(stages|config)|/plan/", name)]
    for path in (finished / "src").rglob("*.py"):
        path.write_text(re.sub(r'^"""', '# A comment.\n"""New words. ', path.read_text(), count=1))
    finished.append("src/guiderail/studies/say_select/stages.py", "\nLIMIT = 7\n")
    finished.assert_idle()


def test_a_comment_in_config_reruns_nothing(finished):
    finished.append(CONFIG, "# a thought\nconcurrency: 9\nresources: {train: {minutes: 9}}\n")
    assert finished.snakemake("all") == set()
    finished.assert_idle()


def test_arms_and_seeds_come_and_go_and_only_new_runs_are_trained(finished):
    assert finished.trained_runs() == 6
    finished.replace(CONFIG, "scripted: null", "scripted: null, off: {guide: file, file: p.csv}")
    rows = "".join(f"{n};1;1;1;1;1;{n}\n" for n in range(1, 6))
    finished.write("p.csv", "said;quit;pick_1;pick_2;pick_3;pick_4;pick_5\n" + rows)
    assert "run `dvc repro` again" in finished.run("dvc", "repro", fails=True)
    assert finished.dvc_repro() == of_arms("off") | CLOSING
    assert finished.trained_runs() == 9

    finished.append(PROMPT, " ")
    assert finished.snakemake("all", "-n") == of_arms("model", "scrambled") | CLOSING
    finished.replace(PROMPT, "number\n ", "number\n")
    finished.replace("p.csv", "5;1;1", "5;2;1")
    assert finished.snakemake("all", "-n") == of_arms("off") | CLOSING

    finished.replace(CONFIG, ", off: {guide: file, file: p.csv}", "")
    finished.append(CONFIG, "    seeds: 4\n")
    finished.snakemake("all")
    assert finished.trained_runs() == 11
    for name in ("episodes", "summary", "verdicts", "guidance"):
        assert ",off," not in (finished / f"results/mine/say_select/{name}.csv").read_text()
    finished.assert_idle()


def test_a_new_model_revision_reruns_what_used_it(finished):
    finished.append(CONFIG, f"model: {{revision: {'1' * 40}}}\n")
    assert finished.snakemake("all", "-n") == of_arms("model", "scrambled") | CLOSING
    assert "model changed: revision" in finished.run("guiderail", "check")


@pytest.mark.parametrize(
    ("package", "first", "spared"),
    [
        ("matplotlib", "figure/listener_policy", "summary"),
        ("jaxlib", "train/model", "guidance/model"),
    ],
)
def test_another_version_of_a_package_reruns_what_used_it(finished, package, first, spared):
    finished.write(f"site/{package}-99.dist-info/METADATA", f"Name: {package}\nVersion: 99\n")
    planned = finished.snakemake("all", "-n")
    assert first in planned
    assert spared not in planned


def test_a_half_written_output_never_counts_as_done(finished):
    table = finished / "results/mine/say_select/evaluate/model/episodes.csv"
    whole = table.read_bytes()
    table.write_bytes(whole[:100])
    assert "episodes.csv was changed" in finished.stage("say_select/summary", fails=True)
    finished.run("guiderail", "plan", "--record")
    assert "say_select/evaluate/model" in finished.stale_for_dvc()
    assert finished.snakemake("all") == {"evaluate/model"} | CLOSING
    assert table.read_bytes() == whole


def test_targets_stop_at_a_kind_or_a_study(project):
    project.experiment(SMALL)
    assert project.snakemake("guidance", "-n") == {"guidance/model", "guidance/scrambled"}
    everything = of_arms("model", "scrambled") | CLOSING
    assert project.snakemake("say_select", "-n") == everything - {"leaderboard", "report"}
    assert project.snakemake("leaderboard", "-n") == everything - {
        "figure/listener_policy",
        "report",
    }
    assert not (project / "results/mine").exists()


def test_a_job_runs_with_the_settings_that_it_was_planned_with(finished):
    frozen = ("--plan", "results/mine/plan/plan.json")
    before = finished.tables("mine")
    finished.append(CONFIG, "    episodes: 300\n")
    finished.stage("say_select/train/model", *frozen)
    assert finished.tables("mine") == before
    refusal = finished.stage("say_select/evaluate/model", fails=True)
    assert "say_select/train/model, which is not up to date (settings changed: episodes)" in refusal

    finished.append(PROMPT, "!")
    refusal = finished.stage("say_select/guidance/model", *frozen, fails=True)
    assert f"since the run was planned, files changed: {PROMPT}" in refusal


def test_a_figure_can_be_drawn_from_stale_tables_but_stays_stale(finished):
    finished.append(CONFIG, "    episodes: 300\n")
    (finished / FIGURE).unlink()
    finished.stage("say_select/figure/listener_policy", "--as-found")
    assert (finished / FIGURE).exists()
    assert "figure/listener_policy" in finished.snakemake("all", "-n")


def test_a_second_snakemake_is_refused_and_a_killed_one_leaves_no_lock(project):
    project.experiment("studies: {toy: {seeds: 1, chunks: 99, arms: {unguided: {guide: none}}}}")
    project.write("dawdle", "")
    first = project.start("snakemake", "all")
    wait_for((project / "dawdling").exists)
    assert "another Snakemake is running" in project.run("snakemake", "all", fails=True)
    os.killpg(first.pid, 9)
    first.communicate()
    (project / "dawdle").unlink()
    assert "resuming" in project.run("snakemake", "all")
    project.assert_idle()


def test_bad_config_stops_both_tools_with_one_message(finished):
    finished.append(CONFIG, "    epsiodes: 5\n")
    for command in (("snakemake", "all"), ("dvc", "repro"), ("guiderail", "check")):
        output = finished.run(*command, fails=True)
        assert output.count(f"{CONFIG}, line 7: studies.say_select.epsiodes: unknown key") == 1
        assert "Traceback" not in output
        assert "guiderail stage" not in output
    assert "only experiment=NAME" in finished.run("snakemake", "--config", "seeds=3", fails=True)


EPISODES = f"results/mine/{picks.EVALUATE}/receipt.json"
UNGUIDED = {"dataset/environment", "train/unguided", "evaluate/unguided"}


def test_forcing_really_trains_again_under_either_scheduler(project):
    """Another program reads the prize, so that only forcing can see it."""
    picks.write(project, "return int(os.popen('cat prize.json').read())", seeds=1)
    project.write("prize.json", "100")
    project.snakemake(EPISODES)
    calls = ("snakemake", EPISODES, "--forceall"), ("dvc", "repro", "--force", picks.EVALUATE)
    for prize, call in zip((-100, 300), calls, strict=True):
        project.write("prize.json", str(prize))
        project.run(*call)
        assert picks.smallest_return(project) in (prize, 2 * prize), call
        assert picks.from_store(project) == picks.from_store(project, picks.EVALUATE) == [False]
    assert project.snakemake(EPISODES, "-n") == project.dvc_repro(picks.EVALUATE) == set()


def test_dvc_sees_a_helper_that_was_loaded_by_name_and_what_was_accepted(project):
    picks.write(project, "return importlib.import_module('helper').PRIZE", seeds=1)
    project.write("helper.py", "PRIZE = 100")
    project.run("guiderail", "plan")
    assert project.dvc_repro(picks.EVALUATE) == UNGUIDED
    project.write("helper.py", "PRIZE = -100")
    assert project.dvc_repro(picks.EVALUATE) == UNGUIDED
    assert picks.smallest_return(project) <= -100
    project.write("helper.py", "PRIZE = -100  # a comment")
    assert project.dvc_repro(picks.EVALUATE) == set()
    project.write("helper.py", "PRIZE = -10 * 10")
    assert project.snakemake(EPISODES, "-n") == UNGUIDED
    project.run("guiderail", "accept")
    assert project.snakemake(EPISODES, "-n") == project.dvc_repro(picks.EVALUATE) == set()


def test_dvc_records_nothing_of_a_stage_whose_environment_exits(project):
    picks.write(project, "sys.exit() if Path('quit').exists() else 0; return 1")
    project.run("guiderail", "plan")
    project.write("quit", "")
    assert "SystemExit in pick.py" in project.run("dvc", "repro", picks.SAMPLE, fails=True)
    (project / "quit").unlink()
    assert project.dvc_repro(picks.SAMPLE) == {"dataset/environment"}
