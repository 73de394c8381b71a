import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from guiderail.cli import app
from guiderail.errors import GuiderailError
from guiderail.io.tables import csv_text
from guiderail.pipeline.plan.registry import load_study, study_names
from guiderail.stats import direction
from guiderail.stats.comparing import compare

CLEAN = "arm,seed,score\n" + "".join(
    f"{arm},{seed},{base + seed / 4}\n" for arm, base in (("NA", 1), ("b", 5)) for seed in range(4)
)


@pytest.fixture
def verdicts(tmp_path):
    def of(text, baseline="NA", **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return compare([tmp_path / "t.csv"], "score", baseline, **options).verdicts

    return of


@pytest.fixture
def command(tmp_path):
    def run(text, *flags):
        (path := tmp_path / "t.csv").write_text(text)
        arguments = ["compare", str(path), "--metric", "score", "--baseline", "NA", *flags]
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return pd.read_csv(io.StringIO(done.stdout), keep_default_na=False)

    return run


def with_columns(header, cells, rows_a_seed=1):
    """CLEAN's means, in rows that end with `cells(arm, seed, n)`, or are left out for None."""
    lines = [f"arm,seed,score,{header}"]
    for arm, base in (("NA", 1), ("b", 5)):
        for seed in range(4):
            for n in range(rows_a_seed):
                if (more := cells(arm, seed, n)) is not None:
                    score = base + seed / 4 + n - (rows_a_seed - 1) / 2
                    lines.append(f"{arm},{seed},{score},{more}")
    return "\n".join(lines) + "\n"


def noted(**notes):
    """With these notes on lines such as `line7`."""
    line = lambda arm, seed: f"line{2 + seed + 4 * (arm == 'b')}"  # noqa: E731
    return with_columns("note", lambda arm, seed, _: notes.get(line(arm, seed), "ok"))


def table(**arms):
    rows = (
        f"{arm},{seed},{v!r}\n" for arm, values in arms.items() for seed, v in enumerate(values)
    )
    return "arm,seed,score\n" + "".join(rows)


@pytest.mark.parametrize(
    ("baseline", "arm", "test", "verdict"),
    [
        ([0] * 10, [1] * 10, "fisher", "better"),
        ([1] * 10, [0] * 10, "fisher", "worse"),
        ([0.3] * 10, [0.1 + 0.2] * 10, "none", "unclear"),
        ([3e-12] * 10, [4e-12] * 10, "fisher", "better"),
        ([1] * 5, [1] * 5, "fisher", "unclear"),
        ([1, 2], [100, 101, 102], "none", "unclear"),
        ([1], [2], "none", "unclear"),
        ([1, 2, 3], [11, 12, 13, 14, 15], "student", "better"),
    ],
)
def test_verdicts(verdicts, baseline, arm, test, verdict):
    found = verdicts(table(NA=baseline, b=arm))
    assert found[["baseline", "test", "verdict"]].to_numpy().tolist() == [["NA", test, verdict]]
    assert "nan" not in csv_text(found).lower()


def test_lower_is_better(verdicts):
    assert verdicts(CLEAN, lower_is_better=True)["verdict"].tolist() == ["worse"]


def test_a_cost_is_never_taken_for_a_gain(tmp_path):
    def verdict(metric, *flags):
        (path := tmp_path / "t.csv").write_text(CLEAN.replace("score", metric))
        arguments = ["compare", str(path), "--metric", metric, "--baseline", "NA", *flags]
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        return pd.read_csv(io.StringIO(done.stdout))["verdict"].item()

    assert verdict("steps_to_threshold") == "worse"
    for metric in ("steps", "train/value_loss", "episodes_to_solve"):
        with pytest.raises(GuiderailError, match="say which with `--lower-is-better` or"):
            verdict(metric)
        assert verdict(metric, "--higher-is-better") == "better"


def test_the_direction_of_every_shipped_metric_is_known():
    metrics = [metric for name in study_names() for metric in load_study(name).metrics]
    costs = {metric.name for metric in metrics if metric.lower_is_better}
    assert costs - {"steps"} == direction.OUR_COSTS
    assert not any(
        direction.lower_is_better(m.name, None) for m in metrics if not m.lower_is_better
    )


def test_episodes_are_no_extra_evidence(verdicts):
    assert verdicts(CLEAN + CLEAN.partition("\n")[2] * 50).equals(verdicts(CLEAN))


def test_tasks_and_conditions_are_never_pooled(verdicts):
    rows = CLEAN.splitlines()[1:]
    parts = (("t1", "on"), ("t1", "off"), ("t2", ""))
    found = verdicts(
        "task,condition,arm,seed,score\n"
        + "".join(f"{t},{c},{r}\n" for t, c in parts for r in rows)
    )
    assert found["seeds"].tolist() == [4, 4, 4]
    assert (found["p_adjusted"] / found["p"]).tolist() == [2, 2, 1]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace(",", " , "),
        "Results, first try\n\n" + CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("arm,seed,score", "Arm,SEED,Score"),
        CLEAN + CLEAN.replace(",1,", ",1.0,"),
    ],
)
def test_a_table_as_people_save_it(verdicts, saved):
    assert verdicts(saved).equals(verdicts(CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("NA", "base"), "has no arm 'NA'; choose from: b, base"),
        (CLEAN.replace("score", "loss"), "has no column 'score'; its columns are arm, seed, loss"),
        (CLEAN + "b,9,nan\n", "line 10: 'score' is 'nan', which is no finite number"),
        (CLEAN + "b,9,\n", "line 10: 'score' is empty"),
        (CLEAN + "Total,12,27\n", "line 10: 'Total' looks like no arm"),
        (CLEAN + "b,9,1,5\n", "line 10: has more cells than the header"),
        (CLEAN + 'b,9,"1,5"\n', "line 10: 'score' is '1,5'"),
        (CLEAN + "B,9,1\n", "line 10: arm 'B' is also spelled 'b'"),
        ("arm;seed;score\nNA;1;1,234\n", "could be thousands or a fraction"),
        ("arm,seed,score\nNA,1,1\n", "has no other arm"),
        ("arm,seed,score\n", "no rows"),
        (CLEAN.encode("utf-16"), "save it again as UTF-8"),
    ],
)
def test_a_fault_names_its_cause(verdicts, text, message):
    with pytest.raises(GuiderailError, match=message):
        verdicts(text)


def test_a_name_stays_text_in_a_spreadsheet(verdicts):
    row = csv_text(verdicts(CLEAN.replace("b,", "=1+1,"), baseline="=1+1")).splitlines()[1]
    assert row.startswith(",,,,NA,'=1+1,score,True,4,-4,")


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (noted(line7='"good'), "line 7: a quote .* is not closed"),
        (noted(line9='"good').strip(), "line 9: a quote .* is not closed"),
        (noted(line7='"good', line9='"so so"'), "line 7: a quote .* is not closed"),
        (noted(line7='"good') + "b,4,1,ok\n" * 20_000, "line 7: a quote .* is not closed"),
        (noted(line7='"good', line8='bad"'), "line 7: a quote opens here and closes on line 8"),
        (noted(line3='"', line6='"'), "line 3: a quote opens here and closes on line 6"),
        (noted(line2='bad"').replace("note", '"note'), "line 1: a quote opens here and closes"),
        (noted(line9='bad"').replace("b,3", '# a,"b\nb,3'), "line 9: a quote opens here and clo"),
        ('Title,"mine\n' + CLEAN, "line 1: a quote .* is not closed"),
        ('note,arm,seed,score\n"a,NA,0,1\nb",NA,1,2\n', "line 2: a quote opens here and closes"),
        ("arm,seed,score,steps\nNA,0,1,900\nNA,1,900\n", "line 3: has 3 cells where the header"),
        ("arm,seed,score,steps,note\nNA,0,1,9,a\nNA,1,9,a\n", "line 3: has 4 cells where the"),
        (noted(line4="5,"), "line 4: has more cells than the header"),
    ],
    ids=range(13),
)
def test_no_row_is_swallowed_or_shifted(verdicts, text, message, separator):
    with pytest.raises(GuiderailError, match=message):
        verdicts(text.replace(",", separator))


ORDINARY = {
    "quoted notes": noted(line3='"one, two"', line4='a 5" disk', line5='"so" so', line6='"a""b"'),
    "a note of several lines": noted(line3='"slow, at first\nthen, after a while, fine\n\n3"'),
    "notes left off": noted().replace(",ok", "", 5),
    "other metrics": with_columns("steps,max_level,mAP", lambda a, s, n: f"{s}9,{s},0.{s}"),
    "where it ran": with_columns("host,status", lambda a, s, n: f"n{s // 2}{a},{'ab'[s % 2]}"),
    "an arm's settings": with_columns("lr,env,model", lambda a, s, n: f"0.{len(a)},Maze,m{a}"),
    "one setting, spelled two ways": with_columns("lr", lambda a, s, n: ("0.001", "1e-3")[s % 2]),
    "outcomes that repeat": with_columns("solved,length", lambda a, s, n: f"{s % 2},{9 + s // 2}"),
    "the last step": with_columns("step", lambda a, s, n: 1000 + s),
    "episodes": with_columns("Episode #,steps", lambda a, s, n: f"{n},{10 + n}", 3),
    "endings": with_columns("ep,ending", lambda a, s, n: f"{n},{'ab'[n < s]}", 3),
    "episodes with no numbers": with_columns("won,hits", lambda a, s, n: f"{n % 2},{s * n}", 3),
    "an index": pd.read_csv(
        io.StringIO(with_columns("x", lambda *_: 1, 3)), na_filter=False
    ).to_csv(),
    "guiderail's own": with_columns(
        "task,backend,episode,map,ending", lambda a, s, n: f",,{n},{n},{'ab'[n]}", 2
    ),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_notes_and_other_metrics_change_nothing(verdicts, kind):
    assert verdicts(ORDINARY[kind]).equals(verdicts(CLEAN))


SPLIT = {
    "env": lambda a, s, n: None if (a, n) == ("b", 1) else ("easy", "hard")[n],
    "maze": lambda a, s, n: ("small", "large")[n],
    "lr": lambda a, s, n: (0.1, 0.01)[n],
    "Level": lambda a, s, n: n + s,
    "step": lambda a, s, n: 1000 * (2 - n) + s,
    "timesteps": lambda a, s, n: 1000 * n + s,
    "episode": lambda a, s, n: 500 * n,
    "gamma": lambda a, s, n: 0.9 + s / 100,
    "learning_rate": lambda a, s, n: (0.1, 0.01)[s // 2],
    "ent_coef": lambda a, s, n: "" if a == "NA" else (0, 0.01)[s > 2],
    "k": lambda a, s, n: (4, 16)[s % 2],
    "optimizer": lambda a, s, n: ("adam", "sgd")[s % 2],
    "attempt": lambda a, s, n: n + s,
    "taks": lambda a, s, n: f"t{s}",
    "Task name": lambda a, s, n: a,
    "conditions": lambda a, s, n: ("on", "off")[s % 2],
    "world": lambda a, s, n: "hard" if a == "NA" and s > 1 else "easy",
}


@pytest.mark.parametrize("column", SPLIT)
def test_a_column_that_splits_the_rows_is_named_and_pooled_only_on_request(command, column):
    text, name = with_columns(column, SPLIT[column], 2), column.lower().replace(" ", "_")
    with pytest.raises(GuiderailError, match=f"column '{name}' .* splits the rows.*--pool {name}"):
        command(text)
    assert command(text, "--pool", column)["seeds"].tolist() == [4]


def test_episodes_that_are_numbered_across_tasks_do_not_hide_them(verdicts):
    with pytest.raises(GuiderailError, match=r"column 'maze' \(a, b\) splits"):
        verdicts(with_columns("episode,maze", lambda a, s, n: f"{n},{'aabb'[n]}", 4))


def test_labels_that_all_arms_share_alike_get_a_warning(verdicts, caplog):
    assert verdicts(with_columns("world", lambda a, s, n: "ab"[s % 2])).equals(verdicts(CLEAN))
    assert "pooled across the column 'world'" in caplog.text


def test_a_row_that_is_commented_out_gets_a_warning(verdicts, caplog):
    assert verdicts(CLEAN + "# a remark\n# b,9,0\n").equals(verdicts(CLEAN))
    assert [message.partition(", ")[2] for message in caplog.messages] == [
        "line 11: is left out, as a comment"
    ]


def test_flags_say_what_a_column_means(command):
    text = with_columns("env", SPLIT["env"], 2)
    found = command(text, "--task", "env")
    assert found[["task", "difference"]].to_numpy().tolist() == [["easy", 4]]
    assert command(text, "--pool", "env")["difference"].tolist() == [3.5]
    curve = with_columns("step", lambda a, s, n: 100 * n, 2).replace("b,0,4.5", "b,0,0.5")
    assert command(curve, "--last", "step")["difference"].tolist() == [4]
    found = command(curve, "--condition", "step")
    assert found[["condition", "difference"]].to_numpy().tolist() == [[0, 3], [100, 4]]
    assert found["p_adjusted"][1] == pytest.approx(2 * found["p"][1])
    with pytest.raises(GuiderailError, match="has no column 'epoch'"):
        command(curve, "--last", "epoch")


def test_a_seed_that_stopped_early_is_named(command, caplog):
    text = with_columns("step", lambda a, s, n: None if (a, s, n) == ("b", 2, 1) else n + 1, 2)
    command(text, "--last", "step")
    assert "seed 2 of arm 'b' ends at step 1, and others at 2" in caplog.text


@pytest.mark.parametrize(
    ("whole", "crashed", "message"),
    [
        (CLEAN, "b,2,-2.5", "line 9: seed 2 of arm 'b' is on line 2 too"),
        (
            with_columns("episode,host", lambda a, s, n: f"{n},n1", 2),
            "b,2,-6.5,0,n2",
            "line 15: an episode of seed 2 of arm 'b' is on line 2 too.*differ in 'host'",
        ),
    ],
)
def test_a_rerun_is_not_averaged_with_the_run_that_crashed(command, whole, crashed, message):
    text = whole.replace("\n", f"\n{crashed}\n", 1)
    with pytest.raises(GuiderailError, match=message):
        command(text)
    assert command(text, "--repeats", "last")["difference"].tolist() == [4]
    assert command(text, "--repeats", "mean")["difference"].tolist() == [3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "".join(f"b,{seed},0\n" for seed in range(4)), "line 10: seed 0 of arm 'b' is on"),
        (with_columns("x", lambda *_: 1, 3) + "b,1,0,1\n", "seed 1 of arm 'b' is on line 17 too"),
        (CLEAN + "b.,9,1\n", "line 10: arm 'b.' is also spelled 'b'"),
        (table(**{"\u00e9": [1], "e\u0301": [2]}), "line 3: arm .* is also spelled"),
        (CLEAN + "b,mean,5.4\n", "line 10: 'mean' looks like no seed"),
        (with_columns("task", lambda a, s, n: "t" * (s == 0)), "line 3: 'task' is empty"),
    ],
    ids=range(6),
)
def test_rows_that_may_be_no_seeds_of_one_task_are_refused(verdicts, text, message):
    with pytest.raises(GuiderailError, match=message):
        verdicts(text)


def test_students_test_must_pass_after_the_correction_too(verdicts):
    few, many = [1, 1.01, 0.99], [0] * 7 + [1] * 3
    assert verdicts(table(NA=many, b=few))["verdict"].tolist() == ["better"]
    row = verdicts(table(NA=many, b=few, c=[0.2, 0.3, 0.4])).iloc[0]
    assert (row["test"], row["verdict"]) == ("student", "unclear")
    assert row["p_adjusted"] == pytest.approx(0.066, abs=1e-3)
