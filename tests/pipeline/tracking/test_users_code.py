"""A result is done only while all that a user's environment is made of stays as it was."""

import base64
import hashlib
import json
import shutil
import sys
from unittest import mock

import pytest

from guiderail.errors import GuiderailError
from guiderail.rl import checkpoint, loop
from support import picks
from support.picks import EVALUATE, SAMPLE, TRAIN

THREE = (SAMPLE, TRAIN, EVALUATE)
BY_PATH = (
    "spec = importlib.util.spec_from_file_location('h', '../far/helper.py'); "
    "h = importlib.util.module_from_spec(spec); spec.loader.exec_module(h); return h.PRIZE"
)


def install(project, name, version, files, requires=()):
    """As pip leaves a package."""
    site = project.root.parent / "site-packages"
    for old in site.glob(f"{name}-*"):
        shutil.rmtree(old)
    record = ""
    for file, text in files.items():
        project.write(site / file, text)
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode()
        record += f"{file},sha256={digest},{len(text)}\n"
    about = site / f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {other}\n" for other in requires)
    project.write(about / "METADATA", f"Name: {name}\nVersion: {version}\n{needs}")
    project.write(about / "RECORD", f"{record}{about.name}/RECORD,,\n")
    sys.path.insert(0, str(site))


def test_an_edit_to_a_registered_environment_trains_again(mine):
    mine.run_here(*THREE)
    assert picks.smallest_return(mine) >= 100
    mine.replace("myenv/pick.py", "return 100", "return -100")
    assert [mine.stale()[id] for id in THREE] == ["code changed: myenv/pick.py"] * 3
    mine.run_here(*THREE)
    assert picks.smallest_return(mine) <= -100
    mine.replace("myenv/pick.py", "return -100", "return 100")
    mine.run_here(*THREE)
    assert picks.from_store(mine) == [True, True]


@pytest.mark.parametrize(
    ("prize", "helper"),
    [
        ("import helper; return helper.PRIZE", "helper.py"),
        ("return importlib.import_module('hel' + 'per').PRIZE", "helper.py"),
        ("return importlib.import_module('myenv.more').PRIZE", "myenv/more.py"),
        ("sys.path.append('lib'); import helper; return helper.PRIZE", "lib/helper.py"),
        ("sys.path.append('../far'); import helper; return helper.PRIZE", "../far/helper.py"),
        (BY_PATH, "../far/helper.py"),
        ("return runpy.run_path('lib/helper.py')['PRIZE']", "lib/helper.py"),
        ("exec(Path('helper.py').read_text(), found := {}); return found['PRIZE']", "helper.py"),
    ],
)
def test_a_helper_counts_however_it_is_loaded(mine, prize, helper):
    picks.write(mine, prize)
    mine.write(helper, "PRIZE = 100")
    mine.run_here(SAMPLE)
    mine.write(helper, '"""The prize."""\nPRIZE = (100)  # in points')
    assert SAMPLE not in mine.stale()
    mine.write(helper, "PRIZE = -100")
    assert helper in mine.stale()[SAMPLE]
    assert str(mine.root.parent) not in (mine / f"results/mine/{SAMPLE}/receipt.json").read_text()


def test_every_file_of_the_package_counts_but_its_documents(mine):
    mine.write("myenv/maps/first.txt", "..#")
    mine.write("myenv/old.py", "print 'nothing imports this'")
    mine.run_here(SAMPLE)
    for name in ("README.md", ".pick.py.swp", "run.log", "__pycache__/pick.nbi"):
        mine.write(f"myenv/{name}", "new")
    assert SAMPLE not in mine.stale()
    mine.write("myenv/maps/first.txt", "#..")
    assert mine.stale()[SAMPLE] == "code changed: myenv/maps/first.txt"


def test_a_helper_that_only_training_loads_counts_for_its_runs_and_checkpoints(mine):
    late = "return importlib.import_module('helper').PRIZE if Path('late').exists() else 1"
    picks.write(mine, late, seeds=1)
    mine.write("helper.py", "PRIZE = 100")
    mine.run_here(SAMPLE)
    mine.write("late", "")
    mine.run_here(TRAIN)
    mine.write("helper.py", "PRIZE = 200")
    assert SAMPLE not in mine.stale()
    assert mine.stale()[TRAIN] == "code changed: ./helper.py"
    with pytest.raises(GuiderailError, match=r"not up to date \(code changed: ./helper.py"):
        mine.run_here(EVALUATE)
    save = checkpoint.save

    def save_and_die(folder, point):
        save(folder, point)
        raise KeyboardInterrupt

    with mock.patch.object(loop.checkpoint, "save", save_and_die), pytest.raises(KeyboardInterrupt):
        mine.run_here(TRAIN)
    mine.write("helper.py", "PRIZE = -100")
    mine.run_here(TRAIN)
    (run,) = json.loads((mine / f"results/mine/{TRAIN}/provenance.json").read_text())[
        "runs"
    ].values()
    assert run["from_store"] is run["resumed"] is False
    assert TRAIN not in mine.stale()


def test_the_packages_that_it_really_loads_count(mine):
    def engine(version, prize):
        install(mine, "physics", version, {"engine/__init__.py": f"PRIZE = {prize}"}, ["viewer"])

    engine("1.0", 100)
    install(mine, "viewer", "1.0", {"viewer.py": ""})
    picks.write(mine, "return importlib.import_module('engine').PRIZE")
    mine.append("myenv/pick.py", "\n    def render(self):\n        import viewer\n")
    mine.run_here(SAMPLE)
    install(mine, "viewer", "2.0", {"viewer.py": "NEW = 1"})
    assert SAMPLE not in mine.stale()
    for version, prize in (("1.1", 100), ("1.0", -100)):
        engine(version, prize)
        assert mine.stale()[SAMPLE] == "packages changed: physics"
    engine("1.0", 100)
    assert SAMPLE not in mine.stale()


def test_a_package_that_was_loaded_before_the_environment_counts(mine):
    import scipy  # noqa: F401

    picks.write(mine, "import scipy; return 1")
    mine.run_here(SAMPLE)
    install(mine, "scipy", "99", {})
    assert mine.stale()[SAMPLE] == "packages changed: scipy"


def test_an_installed_environment_counts_when_it_is_installed_again_or_edited(mine):
    files = {f"myenv/{path.name}": path.read_text() for path in (mine / "myenv").iterdir()}
    shutil.rmtree(mine / "myenv")
    install(mine, "my_env", "1.0", files)
    mine.run_here(SAMPLE)
    assert SAMPLE not in mine.stale()
    mine.replace("../site-packages/myenv/pick.py", "return 100", "return -100")
    assert mine.stale()[SAMPLE] == "code changed: myenv/pick.py"
    install(mine, "my_env", "1.0", files | {"myenv/map.txt": "new"})
    assert mine.stale()[SAMPLE] == "packages changed: my-env"


def test_new_words_spare_the_unguided_arm(mine):
    mine.run_here(SAMPLE)
    mine.replace("words.py", "Step", "Turn")
    assert SAMPLE not in mine.stale()


def test_a_docstring_counts_where_the_code_reads_it(mine):
    picks.write(mine, "return len(prize.__doc__)")
    mine.run_here(SAMPLE)
    mine.replace("myenv/pick.py", "What `take` pays.", "Longer than it was before.")
    assert mine.stale()[SAMPLE] == "code changed: myenv/pick.py"


@pytest.mark.parametrize("data", ["tables/prize.json", ["tables"]])
def test_data_counts(mine, data):
    mine.write("tables/prize.json", "100")
    picks.write(mine, "return json.loads(Path('tables/prize.json').read_text())", data=data)
    mine.run_here(*THREE)
    mine.write("tables/prize.json", "-100")
    assert all(mine.stale()[id].startswith("data changed: tables") for id in THREE)
    mine.run_here(*THREE)
    assert picks.smallest_return(mine) <= -100


def test_data_that_is_missing_or_changes_in_a_job_is_named(mine):
    picks.write(mine, "Path('prize.json').write_text('2'); return 1", data="prize.json")
    with pytest.raises(GuiderailError, match=r"data: there is no file or folder 'prize\.json'"):
        mine.plan()
    mine.write("prize.json", "1")
    with pytest.raises(GuiderailError, match=r"prize\.json changed while the stage ran"):
        mine.run_here(SAMPLE)


def test_forcing_makes_every_run_afresh_once_for_each_call(mine):
    mine.write("prize.json", "100")
    picks.write(mine, "return json.loads(Path('prize.json').read_text())")
    mine.run_here(*THREE)
    mine.write("prize.json", "-100")
    mine.run_here(TRAIN, EVALUATE, forced_by="a call")
    assert picks.from_store(mine) == [False, False]
    assert picks.smallest_return(mine) <= -100
    mine.run_here(TRAIN, forced_by="a call")  # as when Slurm submits the job again
    assert picks.from_store(mine) == [True, True]


def test_sys_exit_fails_the_stage_and_the_check(mine):
    picks.write(mine, "sys.exit() if Path('quit').exists() else 0; return 1")
    mine.run_here(SAMPLE)
    mine.write("quit", "")
    with pytest.raises(GuiderailError, match=r"step raised SystemExit in pick\.py, line"):
        mine.run_here(TRAIN)
    assert "problem: `environment`: myenv:Pick-v0: step raised SystemExit" in mine.command("check")
    mine.append("myenv/pick.py", "\n    def close(self):\n        sys.exit(0)\n")
    (mine / "quit").unlink()
    with pytest.raises(GuiderailError, match=r"pick\.py, line \d+, called sys\.exit\(0\) before"):
        mine.run_here(SAMPLE)


def test_a_lost_or_damaged_provenance_is_made_again_without_training(mine):
    mine.run_here(SAMPLE, TRAIN)
    file = mine / f"results/mine/{TRAIN}/provenance.json"
    for text in (None, "", '{"format": 1}', "[]", '{"runs": {"0": 1}}'):
        file.unlink() if text is None else file.write_text(text)
        assert mine.stale()[TRAIN] == "provenance.json is missing or damaged"
    mine.run_here(TRAIN)
    assert TRAIN not in mine.stale()
    assert picks.from_store(mine) == [True, True]
