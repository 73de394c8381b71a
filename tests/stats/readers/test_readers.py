"""Logs are written by Stable-Baselines3 and TensorBoard themselves. W&B's export is made by its web
page, so that one is written here."""

import io
import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import guiderail
from guiderail.cli import app
from guiderail.errors import GuiderailError
from guiderail.stats.verdicts import VERDICTS

MODEL, UNGUIDED = [7, 9, 6, 10, 8, 9, 7, 8, 10, 8], [5, 7, 4, 8, 6, 6, 7, 5, 6, 7]
WIDE = pd.DataFrame({"Unguided": UNGUIDED, "With LLM": MODEL})


def command(*arguments):
    done = CliRunner().invoke(app, ["compare", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def verdicts(*arguments):
    table = pd.read_csv(io.StringIO(command(*arguments)), keep_default_na=False)
    assert list(table.columns) == VERDICTS
    return table


@pytest.fixture
def saved(tmp_path):
    def save(table, **options):
        table.to_csv(tmp_path / "t.csv", **{"index": False} | options)
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (WIDE, {}),
        (WIDE, {"index": True}),
        (WIDE.assign(Seed=range(10), note="fine"), {"index": True}),
        (WIDE.assign(**{"Run #": list("abcdefghij")}), {}),
        (WIDE.astype(float), {"sep": ";", "decimal": ","}),
    ],
)
def test_a_wide_table_at_the_first_look(saved, table, options):
    flags = "--baseline", "unguided", "--looks", "10,15,20"
    (row,) = verdicts(saved(table, **options), *flags).to_dict("records")
    assert (row["arm"], row["seeds"], row["verdict"]) == ("With LLM", 10, "better")
    assert (row["p"], row["low"], row["high"]) == pytest.approx((0.001546, 0.723, 3.477), rel=1e-3)


def test_each_task_stops_at_its_own_look_whatever_the_order_of_the_rows():
    noise = np.tile([-1, 1], 10)
    gains = {"soon": np.where(np.arange(20) < 10, 5, -50), "late": 1.05, "flat": 0, "open": 0.7}
    table = pd.concat(
        pd.DataFrame({"task": task, "seed": range(20), "a": noise + gain, "b": -noise})
        for task, gain in gains.items()
    ).sample(frac=1, random_state=0)
    found = guiderail.compare(table, baseline="b", looks=[10, 15, 20], margin=1.2).set_index("task")
    assert found[["seeds", "verdict"]].T.to_dict("list") == {
        "soon": [10, "better"],
        "late": [15, "better"],
        "flat": [10, "no_gain"],
        "open": [20, "unclear"],
    }
    (row,) = guiderail.compare(table, baseline="b", looks=[10, 20], overall=True).to_dict("records")
    assert (row["tasks"], row["seeds"], row["improvement"]) == (4, 10, 0.75)


def test_a_margin_alone_is_one_look_at_all_seeds():
    ragged = WIDE.assign(Unguided=[*MODEL[::-1]]).reindex(range(12)).fillna({"Unguided": 8.2})
    (row,) = guiderail.compare(ragged, baseline="unguided", margin=2).to_dict("records")
    assert (row["seeds"], row["verdict"], row["p"]) == (10, "no_gain", row["p_adjusted"])


def test_a_table_to_read_and_a_figure(saved, tmp_path):
    path = saved(WIDE.assign(close=np.add(UNGUIDED, 0.5)))
    text = command(
        path, "--baseline", "unguided", "--format", "table", "--figure", tmp_path / "f.png"
    )
    assert [line.split()[-1] for line in text.splitlines()[2:]] == ["verdict", "better", "decide"]
    assert "unclear; about 11" in text
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")
    assert "A dot is a seed" in (tmp_path / "f.caption.txt").read_text()


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (WIDE.assign(step=range(0, 100, 10)), {}, "rows go by 'step', and not by seed"),
        (WIDE.assign(seed=[0, 1] * 5, step=np.repeat(range(5), 2)), {}, "`last='step'`"),
        (WIDE.assign(diff=np.subtract(MODEL, UNGUIDED)), {}, "'diff' looks like no arm"),
        (WIDE.assign(x=range(10))[["x", *WIDE]], {}, "'x' looks like no arm"),
        (WIDE.assign(run=range(10), trial=range(10)), {}, "say which column is the seed"),
        (pd.concat([WIDE, WIDE.mean().to_frame().T]), {}, "holds the means"),
        (WIDE.assign(env=["a", "b"] * 5), {}, "`task='env'`"),
        (WIDE.astype(str).replace("10", "crashed"), {}, "'crashed', which is no finite number"),
        (WIDE[:8], {"looks": [10, 20]}, "has 8 seeds, and the first look is at 10"),
        (WIDE, {"looks": [20, 10]}, "looks: should rise"),
        (WIDE, {"margin": -1}, "margin: .*greater than 0"),
        (WIDE, {"step": 5}, "`step` is for folders"),
        (WIDE, {"overall": True}, "needs several"),
    ],
)
def test_what_is_ambiguous_in_a_wide_table_is_named(table, keys, message):
    with pytest.raises(GuiderailError, match=message):
        guiderail.compare(table, baseline="unguided", **keys)


EXPORT = pd.DataFrame(
    {
        "Name": f"{word}-river-{10 * at + seed}",
        "State": "finished",
        "Notes": "-",
        "User": "",
        "Tags": "",
        "Created": f"2026-03-0{1 + at}T10:0{seed}:00.000Z",
        "Runtime": 60 + seed,
        "Sweep": "",
        "algo": arm,
        "seed": seed,
        "_step": 5000,
        "eval/mean_reward": score,
    }
    for at, (arm, scores, word) in enumerate((("ppo", UNGUIDED, "calm"), ("llm", MODEL, "wild")))
    for seed, score in enumerate(scores)
)
REWARD = {"metric": "eval/mean_reward", "baseline": "ppo"}
BY_NAME = EXPORT.assign(Name=EXPORT["algo"] + "_seed" + EXPORT["seed"].astype(str)).drop(
    columns="algo"
)


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (EXPORT, {}),
        (EXPORT.assign(Group=EXPORT["algo"]), {}),
        (EXPORT.rename(columns={"seed": "train.seed"}), {}),
        (EXPORT.drop(columns="seed"), {"seed": "Name"}),
        (EXPORT.assign(optimiser="ppo"), {"arm": "algo"}),
        (EXPORT.assign(State=["crashed", *["finished"] * 19]), {"pool": "State"}),
        (BY_NAME, {}),
    ],
)
def test_wandbs_export(saved, table, keys):
    (row,) = guiderail.compare(saved(table, quoting=1), **REWARD, **keys).to_dict("records")
    assert (row["arm"], row["seeds"], row["difference"]) == ("llm", 10, pytest.approx(2.1))


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (EXPORT, {"metric": None}, "with `metric`: runtime, seed, _step, eval/mean_reward"),
        (EXPORT.assign(State=["running", *["finished"] * 19]), {}, "'calm-river-0' is 'running'"),
        (EXPORT.assign(optimiser="ppo"), {}, "is in 'algo' and 'optimiser'"),
        (EXPORT.drop(columns="seed"), {}, "`seed='Name'`"),
        (
            EXPORT.assign(seed=EXPORT["seed"] % 5, lr=EXPORT["seed"] // 5),
            {},
            "the column 'lr' .* splits the rows",
        ),
        (EXPORT.assign(env_id=["a", "b"] * 10), {}, "`task='env_id'`"),
        (pd.concat([EXPORT, EXPORT.assign(lr=1, Runtime=5, **{REWARD["metric"]: 3})]), {}, "'lr'"),
    ],
)
def test_what_is_ambiguous_in_an_export_is_named(saved, table, keys, message):
    with pytest.raises(GuiderailError, match=message):
        guiderail.compare(saved(table, quoting=1), **REWARD | keys)


def test_runs_of_different_lengths_in_an_export_are_not_one_sample(saved):
    path = saved(EXPORT.assign(global_step=[100, 900] * 10, maze=["a", "b"] * 10))
    with pytest.raises(GuiderailError, match="'global_step' goes from 100 to 900"):
        guiderail.compare(path, **REWARD)
    assert guiderail.compare(path, **REWARD, task="maze")["seeds"].tolist() == [5, 5]


def chart(axis="Step", name="{arm}_seed{seed}", spread=0, metrics=("return",)):
    """Each run logs at steps of its own, and ends at its seed plus its arm's gain."""
    columns = {}
    for (arm, gain), seed, metric in product((("ppo", 0), ("ours", 4)), range(3), metrics):
        values = pd.Series([-9, 50, seed + gain], np.array([100, 200, 300]) + seed)
        title = f"{name.format(arm=arm, seed=seed)} - {metric}"
        columns |= {title: values, f"{title}__MIN": values - spread, f"{title}__MAX": values}
    return pd.DataFrame(columns).rename_axis(axis).reset_index()


@pytest.mark.parametrize(
    ("table", "keys", "gap"),
    [
        (chart(), {}, 4),
        (chart().iloc[::-1, ::-1].assign(note="fine"), {}, 4),
        (chart().filter(regex="Step|return$"), {}, 4),
        (chart("global_step", "Ant-v4__{arm}__{seed}__170000000{seed}", 1, ("_step", "r")), {}, 4),
        (chart(metrics=("loss", "return")), {"metric": "return"}, 4),
        (chart(), {"step": 250}, 0),
        (chart(), {"window": 2}, 2),
        (chart("Relative Time (Process)"), {"step": "last"}, 4),
    ],
)
def test_a_wandb_charts_export_has_a_column_for_each_run(saved, table, keys, gap):
    found = guiderail.compare(saved(table, quoting=1), baseline="ppo", **keys)
    assert found[["arm", "seeds", "difference"]].to_numpy().tolist() == [["ours", 3, gap]]


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (chart("Relative Time (Wall)"), {}, "W&B.*with steps on the x axis"),
        (chart("Wall Time"), {"baseline": "ppo_seed0 - return", "pool": "Wall Time"}, "W&B"),
        (chart(name="algo: {arm}", spread=1), {}, "'algo: ppo' is the mean of a group"),
        (chart(name="calm-{seed}{arm}-river"), {}, "W&B.*no run is named after an arm 'ppo'"),
        (chart(metrics=("loss", "return")), {}, "with `metric`: it has loss, return"),
        (WIDE.assign(wall_time=np.arange(10) / 7), {"baseline": "unguided"}, "go by 'wall_time'"),
        (WIDE.assign(lr=[0.1, 0.3] * 5), {"baseline": "unguided"}, "'lr' .* splits the rows"),
    ],
)
def test_the_rows_of_a_curve_or_a_sweep_never_become_seeds(saved, table, keys, message):
    with pytest.raises(GuiderailError, match=message):
        guiderail.compare(saved(table, quoting=1), **{"baseline": "ppo"} | keys)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two arms of three seeds, with all three kinds of log."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.env_util import make_vec_env

    root, scores = tmp_path_factory.mktemp("logs"), {}
    for arm, lr in (("base", 0), ("tuned", 0.01)):
        for seed in range(3):
            run = str(root / arm / f"seed_{seed}")
            envs = make_vec_env("CartPole-v1", 2, seed, monitor_dir=run)
            tests = EvalCallback(
                make_vec_env("CartPole-v1", seed=seed), None, None, 2, 64, run, verbose=0
            )
            agent = PPO("MlpPolicy", envs, lr, 64, n_epochs=1, seed=seed, tensorboard_log=run)
            agent.learn(256, tests)
            envs.close()
            scores[arm, seed] = (
                np.mean([e["r"] for e in agent.ep_info_buffer]),
                tests.last_mean_reward,
            )
    means = pd.DataFrame(scores, ["training", "test"]).T.groupby(level=0).mean()
    return root, means.loc["tuned"] - means.loc["base"]


@pytest.mark.parametrize(
    ("metric", "kind"),
    [
        ("r", "training"),
        ("rollout/ep_rew_mean", "training"),
        ("results", "test"),
        ("eval/mean_reward", "test"),
    ],
)
def test_stable_baselines_logs_give_its_own_scores(trained, metric, kind):
    root, gaps = trained
    for folders in ([root], [root / "base", root / "tuned"]):
        (row,) = verdicts(*folders, "--baseline", "base", "--metric", metric).to_dict("records")
        assert (row["arm"], row["task"], row["seeds"]) == ("tuned", "", 3)
        assert row["difference"] == pytest.approx(gaps[kind], abs=1e-4)


def test_a_choice_among_logs_is_the_users_and_no_run_is_passed_over(trained, tmp_path):
    root = shutil.copytree(trained[0], tmp_path / "logs")
    with pytest.raises(GuiderailError, match=r"monitor.csv has r, l; evaluations.npz has results"):
        guiderail.compare(root, baseline="base")
    np.savez(root / "base/seed_0/evaluations.npz", timesteps=[1], results=np.array([{}]))
    assert len(guiderail.compare(root, baseline="base", metric="r")) == 1
    with pytest.raises(GuiderailError, match="is damaged"):  # and it is never unpickled
        guiderail.compare(root, baseline="base", metric="results")
    (root / "base/seed_0/evaluations.npz").unlink()
    with pytest.raises(GuiderailError, match=r"base/seed_0.* is of a run with no evaluations"):
        guiderail.compare(root, baseline="base", metric="results")


def log(folder, points, tag="score"):
    from tensorboard.summary import Writer

    writer = Writer(str(folder))
    for step, value in points:
        writer.add_scalar(tag, value, step)
    writer.close()


def tree(root, pattern, tasks=("",)):
    for task in tasks:
        for arm, gain in (("ppo", 0), ("ours", 4)):
            for seed in range(3):
                times = {"date": f"2026-03-{gain + seed + 10}_09-30", "time": 17 * 10**8 + seed}
                name = pattern.format(
                    task=task, arm=arm, seed=seed, job=f"{arm[0]}{seed}x", **times
                )
                log(root / name, [(10, seed), (20, seed + gain)])
    return root


@pytest.mark.parametrize(
    ("pattern", "tasks"),
    [
        ("{arm}/{seed}", [""]),
        ("{arm}_{seed}", [""]),
        ("{arm}-seed={seed}/PPO_1", [""]),
        ("seed{seed}/{arm}", [""]),
        ("{arm}/PPO_{seed}", [""]),
        ("{arm}/{date}", [""]),
        ("{arm}_{date}", [""]),
        ("{arm}/{seed}/{date}", [""]),
        ("{arm}_seed{seed}_1", [""]),
        ("{arm}_{seed}_1", [""]),
        ("{arm}_s{seed}_1", [""]),
        ("seed{seed}_{arm}_1", [""]),
        ("{arm}_seed{seed}_{job}", [""]),
        ("{arm}/Ant-v4__{arm}__{seed}__{time}", [""]),
        ("{task}__{arm}__{seed}__{time}", ["CartPole-v1", "Hopper-v4"]),
        ("{arm}_{task}_seed{seed}_1", ["CartPole-v1", "Hopper-v4"]),
        ("{task}_{arm}_{seed}", ["CartPole-v1", "Hopper-v4"]),
        ("{arm}/{task}/seed_{seed}", ["128", "64"]),
        ("{task}/{arm}/seed_{seed}", ["Hopper-v4", "Hopper-v5"]),
        ("{arm}/{task}_{seed}", ["Acrobot-v1", "CartPole-v1"]),
        ("{arm}/{task}/s{seed}", ["lr_0.1", "lr_0.3"]),
    ],
)
def test_folders_as_people_lay_them_out(tmp_path, pattern, tasks):
    found = guiderail.compare(tree(tmp_path, pattern, tasks), baseline="ppo")
    assert found[["task", "arm", "seeds", "difference"]].to_numpy().tolist() == [
        [task, "ours", 3, 4] for task in tasks
    ]


@pytest.mark.parametrize(
    ("name", "points", "message", "cure", "gap"),
    [
        (
            "ours/3",
            [(10, 1)],
            "ours/3 ends at step 10, and ours/0 at 20.*`step='10'`",
            {"step": 10},
            0,
        ),
        ("ours/3", [(10, 5)], "`step='last'`", {"step": "last"}, 4),
        (
            "ours/0",
            [(10, 0), (20, 7)],
            "go back to 10, so it holds two runs",
            {"repeats": "last"},
            5,
        ),
    ],
)
def test_an_ambiguous_step_or_run_is_named_with_its_cure(
    tmp_path, name, points, message, cure, gap
):
    log(tree(tmp_path, "{arm}/{seed}") / name, points)
    with pytest.raises(GuiderailError, match=message):
        guiderail.compare(tmp_path, baseline="ppo")
    assert guiderail.compare(tmp_path, baseline="ppo", **cure)["difference"].tolist() == [gap]


@pytest.mark.parametrize(
    ("pattern", "more", "message"),
    [
        ("{arm}/seed_{seed}/PPO_1", "ours/seed_0/PPO_2", "PPO_1 and .*PPO_2 are both seed 0"),
        ("{arm}_seed{seed}_1", "ours_seed0_2", "ours_seed0_1 and ours_seed0_2 are both seed 0"),
        ("Ant-v4__{arm}__1__{time}", "Ant-v4__ppo__1__1800000000", "are both seed 1"),
        ("{arm}/{seed}", "ours/old/3", "lie at different depths"),
        ("{arm}/{seed}/1", "ours/0/2", "could be the seed"),
    ],
)
def test_an_ambiguous_folder_is_named(tmp_path, pattern, more, message):
    log(tree(tmp_path, pattern) / more, [(20, 0)])
    with pytest.raises(GuiderailError, match=message):
        guiderail.compare(tmp_path, baseline="ppo")


def test_one_seed_is_never_offered_or_taken_as_an_arm(tmp_path):
    with pytest.raises(GuiderailError, match=r"choose from: ours, ppo$"):
        guiderail.compare(tree(tmp_path, "{arm}_seed{seed}_1"), baseline="ppo_seed0")


def gap(root, **keys):
    (row,) = guiderail.compare(root, baseline="ppo", **keys).to_dict("records")
    assert (row["arm"], row["seeds"]) == ("ours", 3)
    return row["difference"]


RUNS = [(arm, gain, seed) for arm, gain in (("ppo", 0), ("ours", 4)) for seed in range(3)]


def monitor(path, episodes, **keys):
    from stable_baselines3.common.monitor import ResultsWriter

    writer = ResultsWriter(str(path), {"t_start": 1e9, "env_id": "None"}, **keys)
    for episode in episodes:
        writer.write_row(dict(zip("rlt", episode, strict=True)))
    writer.close()


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_resumed_monitor_is_scored_by_its_last_job(tmp_path, copies, header):
    for (arm, gain, seed), copy in product(RUNS, range(copies)):
        path = tmp_path / arm / str(seed) / str(copy)
        monitor(path, [(-gain, 10, 1 + t) for t in range(30)], override_existing=header)
        monitor(path, [(gain + seed, 10, 1 + t) for t in range(10)], override_existing=False)
    assert gap(tmp_path, window=10 * copies) == 4


@pytest.mark.parametrize("limit", [30, 500])
def test_vecmonitors_unfinished_episodes_do_not_make_a_run_shorter(tmp_path, limit):
    def play(arm, gain, seed, steps):
        lengths = np.random.default_rng(seed).integers(30 + 5 * gain, 60 + 20 * gain, (32, 20))
        lengths = lengths.clip(max=limit + 7 * gain)
        ends = sorted(zip(lengths.cumsum(axis=1).flat, lengths.flat, strict=True))
        episodes = [(gain + seed, length, end / 100) for end, length in ends if end <= steps]
        monitor(f"{tmp_path}/{arm}/{seed}/", episodes)

    for run in RUNS:
        play(*run, steps=400)
    assert gap(tmp_path) == 4
    shutil.rmtree(tmp_path / "ppo/1")
    play("ppo", 0, 1, steps=200)
    with pytest.raises(GuiderailError, match=r"ppo/1/monitor\.csv ends at step"):
        gap(tmp_path)


def test_a_copy_may_finish_no_episode_but_a_run_may_not(tmp_path):
    for (arm, gain, seed), copy in product(RUNS, range(2)):
        episodes = [] if gain and copy else [(gain + seed, 10, t) for t in range(20)]
        monitor(tmp_path / arm / str(seed) / str(copy), episodes)
    assert gap(tmp_path) == 4
    monitor(tmp_path / "ours/2/0", [])
    with pytest.raises(GuiderailError, match="ours/2 has logged no 'r'"):
        gap(tmp_path)


@pytest.mark.parametrize("run_name", [None, "hparams"])
def test_add_hparams_folder_belongs_to_its_run(tmp_path, run_name):
    from torch.utils.tensorboard import SummaryWriter

    for arm, gain, seed in RUNS:
        with SummaryWriter(tmp_path / arm / str(seed)) as writer:
            for step in (1, 2):
                writer.add_scalar("both", step * gain + seed, step)
                writer.add_scalar("curve", gain + seed, step)
            writer.add_hparams({"lr": 0.1}, {"both": 0, "final": 3 * gain + seed}, None, run_name)
    assert [gap(tmp_path, metric=tag) for tag in ("curve", "both", "final")] == [4, 8, 12]


@pytest.mark.parametrize(
    ("tag", "expected"),
    [("charts/episodic_return", 4), ("train/reward", 4), ("rollout/ep_rew_mean", 0)],
)
def test_a_tag_with_a_point_for_each_episode_is_averaged(tmp_path, tag, expected):
    for arm, gain, seed in RUNS:
        steps = np.cumsum([10, 40, 20, 30, 10 + seed + gain])
        log(tmp_path / arm / str(seed), zip(steps, [5 * gain, 0, 0, 0, seed], strict=True), tag)
    assert gap(tmp_path) == pytest.approx(expected)
    assert (gap(tmp_path, window=1), gap(tmp_path, window=5)) == pytest.approx((0, 4))
