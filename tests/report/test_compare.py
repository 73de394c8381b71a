import pytest

from guiderail.errors import GuiderailError
from guiderail.report.compare import compare
from guiderail.tables import csv_text

CLEAN = "arm,seed,score\n" + "".join(
    f"{arm},{seed},{base + seed / 4}\n" for arm, base in (("NA", 1), ("b", 5)) for seed in range(4)
)


@pytest.fixture
def verdicts(tmp_path):
    def of(text, baseline="NA", **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return compare(tmp_path / "t.csv", "score", baseline, **options)

    return of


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
        ([0.3] * 10, [0.3 + 1e-9] * 10, "none", "unclear"),
        ([1] * 5, [1] * 5, "fisher", "unclear"),
        ([1, 2], [100, 101, 102], "none", "unclear"),
        ([1], [2], "none", "unclear"),
        ([1, 2, 3], [11, 12, 13, 14, 15], "welch", "better"),
    ],
)
def test_verdicts(verdicts, baseline, arm, test, verdict):
    found = verdicts(table(NA=baseline, b=arm))
    assert found[["baseline", "test", "verdict"]].to_numpy().tolist() == [["NA", test, verdict]]
    assert "nan" not in csv_text(found).lower()


def test_lower_is_better(verdicts):
    assert verdicts(CLEAN, lower_is_better=True)["verdict"].tolist() == ["worse"]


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
