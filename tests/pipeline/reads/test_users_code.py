"""A result is done only while all that a user's environment is made of stays as it was."""

import json
import os
import re
import shutil
from unittest import mock

import pytest

from guiderail.errors import GuiderailError
from guiderail.rl import checkpoint, loop
from support import picks
from support.installing import install
from support.picks import EVALUATE, SAMPLE, TRAIN

THREE = (SAMPLE, TRAIN, EVALUATE)
BY_PATH = (
    "spec = importlib.util.spec_from_file_location('h', '../far/helper.py'); "
    "h = importlib.util.module_from_spec(spec); spec.loader.exec_module(h); return h.PRIZE"
)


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
    ],
)
def test_a_helper_counts_however_it_is_loaded(mine, prize, helper):
    picks.write(mine, prize)
    mine.write(helper, "PRIZE = 100")
    mine.run_here(SAMPLE)
    mine.write(helper, "PRIZE = (100)  # in points")
    assert SAMPLE not in mine.stale()
    mine.write(helper, "PRIZE = -100")
    assert helper in mine.stale()[SAMPLE]
    assert str(mine.root.parent) not in (mine / f"results/mine/{SAMPLE}/receipt.json").read_text()


def reading(expression):
    return f"import glob, numpy, pkgutil, sqlite3; return len(str({expression}))"


def in_thread(call):
    return f"__import__('concurrent.futures').futures.ThreadPoolExecutor().submit({call}).result()"


@pytest.mark.parametrize(
    ("expression", "file", "why"),
    [
        ("(Path('maps') / 'a.txt').read_text()", "maps/a.txt", "files changed: ./maps/a.txt"),
        ("numpy.loadtxt('maps/a.txt')", "maps/a.txt", "files changed: "),
        ("open('maps/a.txt', 'r+').read()", "maps/a.txt", "files changed: ./maps/a.txt"),
        (in_thread("Path('maps/a.txt').read_text"), "maps/a.txt", "files changed: ./maps/a.txt"),
        ("pkgutil.get_data('myenv', 'a.txt')", "myenv/a.txt", "files changed: myenv/a.txt"),
        ("Path('logs/a.txt').read_text()", "logs/a.txt", "files changed: ./logs/a.txt"),
        ("runpy.run_path('maps/a.txt')['__name__']", "maps/a.txt", "code changed: maps/a.txt"),
        ("os.path.getsize('maps/a.txt')", "maps/a.txt", "paths changed: ./maps/a.txt"),
        ("Path('hard').exists()", "hard", "paths changed: ./hard"),
        ("glob.glob('*.map')", "b.map", "folders changed: ./."),
        ("list(os.walk('maps'))", "maps/b.txt", "folders changed: ./maps"),
        (
            "os.makedirs('new', exist_ok=True) or os.listdir('new')",
            "new/b",
            "folders changed: ./new",
        ),
        ("importlib.util.find_spec('extra')", "extra.py", "code changed: extra.py"),
    ],
)
def test_what_it_reads_counts_and_nothing_beside_it(mine, expression, file, why):
    for folder in ("maps", "myenv", "logs"):
        mine.write(f"{folder}/a.txt", "1")
    picks.write(mine, reading(expression))
    mine.run_here(SAMPLE)
    mine.write("myenv/unread.txt", "#")
    mine.write("myenv/unloaded.py", "print 'nothing imports this'")
    assert SAMPLE not in mine.stale()
    mine.write(file, "22")
    assert mine.stale()[SAMPLE].startswith(why)


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("os.getenv('PRIZE')", "PRIZE"),
        ("'PRIZE' in os.environ", "PRIZE"),
        ("os.path.expandvars('$PRIZE')", "PRIZE"),
        ("[name for name in os.environ if name == 'PRIZE']", "(all)"),
    ],
)
def test_a_variable_that_it_looks_up_counts_and_is_not_shown(mine, monkeypatch, expression, name):
    monkeypatch.setenv("MY_API_KEY", "secret")
    picks.write(
        mine, reading(f"[{expression}, os.getenv('MY_API_KEY'), os.getenv('SLURM_JOB_ID')]")
    )
    mine.run_here(SAMPLE)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert SAMPLE not in mine.stale()
    monkeypatch.setenv("PRIZE", "golden")
    assert mine.stale()[SAMPLE] == f"variables changed: {name}"
    mine.run_here(SAMPLE)
    receipt = (mine / f"results/mine/{SAMPLE}/receipt.json").read_text()
    assert not re.search("golden|secret|MY_API_KEY", receipt)


@pytest.mark.parametrize(
    "writing",
    [
        "print(Path('my.log').exists(), file=open('my.log', 'a'))",
        "Path('count').write_text(Path('count').read_text() + '.')",
        "os.makedirs('tb', exist_ok=True); Path('tb', str(len(os.listdir('tb')))).mkdir()",
        "Path(str(time.time())).touch(); os.listdir()",
        "import tempfile; d = tempfile.mkdtemp(); os.path.exists(d + '/x'); os.rmdir(d)",
        "import torch; torch.save(time.time(), 'best.pt'); torch.load('best.pt')",
    ],
)
def test_what_it_writes_is_no_input(mine, writing):
    mine.write("count", "")
    picks.write(mine, f"{writing}; return 1", seeds=1)
    mine.run_here(*THREE)
    assert not mine.stale().keys() & THREE


def test_a_file_that_is_edited_as_it_runs_and_then_put_back_is_stale(mine):
    mine.write("prize", "1")
    edit = "os.system('echo 2 > prize; sleep 0.02; printf 1 > prize')"
    picks.write(mine, f"found = int(Path('prize').read_text()); {edit}; return found", samples=1)
    mine.run_here(SAMPLE)
    assert mine.stale()[SAMPLE] == "files changed: ./prize"


@pytest.mark.parametrize(
    ("starting", "name"),
    [
        ("import subprocess; subprocess.run(['true', 'secret'])", "true"),
        (
            "import multiprocessing as m; m.get_context('spawn').Process(target=int).start()",
            "another process",
        ),
    ],
)
def test_it_says_that_it_could_not_watch_another_program(mine, caplog, starting, name):
    picks.write(
        mine, f"Path('once').exists() or exec({starting!r}); Path('once').touch(); return 1"
    )
    mine.run_here(SAMPLE)
    assert f"uses {name}, which guiderail could not watch" in caplog.text
    assert SAMPLE not in mine.stale()


def test_an_edit_that_python_would_miss_runs_as_it_is_recorded(mine, monkeypatch):
    """Bytecode is kept by the size of its source, and its time in whole seconds."""
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    mine.run_here(*THREE)
    times = (mine / "myenv/pick.py").stat()
    mine.replace("myenv/pick.py", "return 100", "return -10")
    os.utime(mine / "myenv/pick.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    mine.run_here(*THREE)
    assert picks.smallest_return(mine) <= -10


def test_a_helper_that_only_training_loads_counts_for_its_runs_and_checkpoints(mine):
    late = "return importlib.import_module('helper').PRIZE if Path('late').exists() else 1"
    picks.write(mine, late, seeds=1)
    mine.write("helper.py", "PRIZE = 100")
    mine.run_here(SAMPLE)
    mine.write("late", "")
    mine.run_here(TRAIN)
    mine.write("helper.py", "PRIZE = 200")
    assert "helper.py" not in mine.stale()[SAMPLE]
    assert mine.stale()[TRAIN] == "code changed: helper.py"
    with pytest.raises(GuiderailError, match=r"not up to date \(code changed: helper.py"):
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


def test_an_installed_environment_counts_when_it_is_installed_again_edited_or_hidden(
    mine, monkeypatch
):
    files = {f"myenv/{path.name}": path.read_text() for path in (mine / "myenv").iterdir()}
    shutil.rmtree(mine / "myenv")
    install(mine, "my_env", "1.0", files)
    mine.run_here(SAMPLE)
    assert SAMPLE not in mine.stale()
    mine.replace("../site-packages/myenv/pick.py", "return 100", "return -100")
    assert mine.stale()[SAMPLE] == "packages changed: my-env"
    install(mine, "my_env", "1.0", files)
    assert SAMPLE not in mine.stale()
    install(mine, "my_env", "1.0", files | {"myenv/map.txt": "new"})
    assert mine.stale()[SAMPLE] == "packages changed: my-env"
    install(mine, "my_env", "1.0", files)
    mine.write("site/myenv/__init__.py", "")
    monkeypatch.syspath_prepend(mine / "site")
    assert mine.stale()[SAMPLE] == "packages changed: my-env"


def test_new_words_spare_the_unguided_arm(mine):
    mine.run_here(SAMPLE, TRAIN)
    mine.replace("words.py", "Step", "Turn")
    mine.run_here(SAMPLE)
    assert TRAIN not in mine.stale()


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
    picks.write(mine, "return int(os.popen('cat prize.json').read())")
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
