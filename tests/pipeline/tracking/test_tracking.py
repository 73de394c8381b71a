"""Of guiderail's own source and packages, what can change a result counts, and nothing else."""

import ast
import random
import re
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from pkgutil import resolve_name
from types import CodeType, FunctionType, ModuleType

import pytest

import guiderail
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.pipeline.tracking.code import Tracker
from support import picks
from support.project import ROOT, SUPPORT
from support.providers import Say

PACKAGE = Path(guiderail.__file__).parent
# They schedule, or fetch answers that are stored.
SERVING = re.compile(r"(pipeline|cli)/|llm/(?!client|wording|prompt|question|record)|locks")


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "src", ignore=shutil.ignore_patterns("*.pyc"))


def read_from(copy, monkeypatch):
    """Planning reads the copy from here on. Python still imports the original."""
    monkeypatch.setattr(guiderail.__spec__, "submodule_search_locations", [str(copy)])


@pytest.fixture(scope="module")
def laptop():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        experiment = load_experiment("laptop")
        return experiment, make_plan(experiment)


def changed_stages(laptop, monkeypatch):
    monkeypatch.chdir(ROOT)
    experiment, before = laptop
    after = make_plan(experiment).nodes
    return {id for id, node in before.nodes.items() if after[id].lineage != node.lineage}


def test_comments_docstrings_exports_planning_and_idle_packages_change_nothing(
    laptop, copy, tmp_path, monkeypatch
):
    for path in copy.rglob("*.py"):
        tree = ast.parse(path.read_text())
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body[: bool(ast.get_docstring(node))] = [ast.Expr(ast.Constant("New words."))]
        path.write_text(f"# A comment.\n{ast.unparse(tree)}\n")
    planning = ["study/config.py", "study/arms.py", "study/figures.py", "pipeline/plan/planner.py"]
    for name in ("config", "stages", "notes", "commands", "commands/app"):
        planning += [path.relative_to(copy) for path in copy.glob(f"studies/*/{name}.py")]
    additions = dict.fromkeys(planning, "LIMIT = 7") | {
        "study/new.py": "import scipy\ndef novel(): return scipy.pi",
        "study/stages.py": "def another(): return 7",
        "study/__init__.py": "from guiderail.study.new import novel\n"
        "from guiderail.study.stages import another\n__all__ += ['novel', 'another']",
        "__init__.py": "from guiderail.study import Study\n__all__ = ['Study']",
    }
    for name, text in additions.items():
        with (copy / name).open("a") as file:
            file.write(f"\n{text}\n")
    for name in ("rich", "werkzeug", "pygments", "markdown", "tensorboard", "typer", "orbax"):
        about = tmp_path / f"site/{name}-99.dist-info"
        about.mkdir(parents=True)
        (about / "METADATA").write_text(f"Name: {name}\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    read_from(copy, monkeypatch)
    assert changed_stages(laptop, monkeypatch) == set()


def test_what_a_module_does_as_it_is_imported_counts(laptop, copy, monkeypatch):
    with (copy / "study/arms.py").open("a") as file:
        file.write("\nimport jax\njax.config.update('jax_enable_x64', True)\n")
    read_from(copy, monkeypatch)
    assert "say_select/train/unguided" in changed_stages(laptop, monkeypatch)


def test_a_train_stage_depends_only_on_packages_that_compute(laptop):
    computing = {"jax", "jaxlib", "ml-dtypes", "numpy", "opt-einsum", "scipy", "flax", "optax"}
    reading = {"pandas", "pydantic", "pydantic-core", "safetensors", "jinja2", "markupsafe"}
    packages = laptop[1].nodes["hanabi/train/unguided"].recipe.packages.keys()
    assert computing <= packages <= computing | reading


def constants(path):
    """Each number and text that is neither a docstring, an annotation nor in an f-string."""
    tree = ast.parse(path.read_text())
    idle = set()
    for node in ast.walk(tree):
        inert = [getattr(node, field, None) for field in ("annotation", "returns")]
        if isinstance(node, ast.Expr | ast.JoinedStr) and not isinstance(
            getattr(node, "value", None), ast.Call
        ):
            inert.append(node)
        idle.update(inner for part in filter(None, inert) for inner in ast.walk(part))
    found = (n for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in idle)
    return tree, [node for node in found if type(node.value) in (int, float, str)]


def edit_a_constant(path, lines, chance):
    """One on these lines. Gives where it is, or None if there is none."""
    tree, found = constants(path)
    if not (found := [node for node in found if node.lineno in lines]):
        return None
    node = chance.choice(found)
    node.value += "!" if isinstance(node.value, str) else 1 + node.value  # 1e100 + 1 is 1e100
    path.write_text(ast.unparse(tree))
    return f"{path.name}, line {node.lineno}"


def lines_of_constants_named(file, names):
    """Of the assignments, at the top of a module, to any of these names."""
    top = (node for node in ast.parse(Path(file).read_text()).body if isinstance(node, ast.Assign))
    top = (node for node in top if "[Array, " not in ast.unparse(node))  # only annotates a shape
    named = (n for n in top if names & {getattr(part, "id", "") for part in ast.walk(n.targets[0])})
    return {line for node in named for line in range(node.lineno, node.end_lineno + 1)}


def assert_each_edit_counts(node, lines_by_file, copy, chance, edits):
    def now():
        recipe = node.recipe
        return Tracker().used_by(recipe.run, recipe.settings_class, node.imports, bool(node.model))

    before, made = now(), 0
    assert before[0] == node.recipe.code
    for file in chance.sample(sorted(lines_by_file), len(lines_by_file)):
        path = copy / file.relative_to(PACKAGE) if file.is_relative_to(PACKAGE) else file
        original = path.read_text()
        if made < edits and (place := edit_a_constant(path, lines_by_file[file], chance)):
            made += 1
            assert now() != before, f"{node.id} does not depend on {place}"
            path.write_text(original)
    return made


@pytest.mark.slow
def test_an_edit_to_any_constant_that_a_stage_was_seen_to_use_reruns_it(
    mine, server, copy, monkeypatch
):
    """The lines come from tracing real stages, in guiderail's modules and the user's."""
    server.answer = lambda _: Say("take")
    model = {"name": "openai/mine", "api_base": server.address()}
    picks.configure(mine, model=model, seeds=1, steps=48, arms={"unguided": None})
    plan, used = mine.plan(), {}
    for id, node in plan.nodes.items():
        used[id] = trace(resolve_name(node.recipe.run), lambda id=id: mine.run_here(id), mine.root)
    read_from(copy, monkeypatch)
    chance = random.Random(0)
    edits = [assert_each_edit_counts(plan.nodes[id], used[id], copy, chance, 6) for id in used]
    assert sum(edits) > 40
    assert mine / "myenv/pick.py" in used["gymnasium/train/model"]
    assert PACKAGE / "llm/prompt.py" in used["gymnasium/guidance/model"]


def trace(function, run, root):
    """The lines that ran under `function`, and those that set the constants named there."""
    lines, names, inside = defaultdict(set), defaultdict(set), []

    def note(frame, event, _):
        lines[frame.f_code.co_filename].add(frame.f_lineno)
        if event == "return" and frame.f_code is function.__code__:
            inside.clear()
        return note

    def enter(frame, *_):
        inside.extend([True] * (frame.f_code is function.__code__))
        file = frame.f_code.co_filename
        if inside and file.startswith((str(PACKAGE), str(root))) and not is_served(frame):
            names[file].update(frame.f_code.co_names)
            return note
        return None

    def is_served(frame):
        """By the pipeline, and not by a stage's function that the pipeline calls back."""
        while frame:
            name = frame.f_code.co_filename.removeprefix(f"{PACKAGE}/")
            if SERVING.match(name) or name.startswith(("studies/", "report/", str(root))):
                return bool(SERVING.match(name))
            frame = frame.f_back
        return True

    sys.settrace(enter)
    try:
        run()
    finally:
        sys.settrace(None)
    return {Path(f): lines[f] | lines_of_constants_named(f, names[f]) for f in lines}


@pytest.mark.parametrize("edits", [1, pytest.param(4, marks=pytest.mark.slow)])
def test_so_does_one_in_any_shipped_study(laptop, copy, monkeypatch, edits):
    """The lines come from following the names in compiled functions, apart from any imports."""
    nodes = {node.recipe.run: node for node in laptop[1].nodes.values()}.values()
    nodes = [node for node in nodes if edits > 1 or node.kind == "train"]
    used = {node.id: lines_named_from(resolve_name(node.recipe.run)) for node in nodes}
    read_from(copy, monkeypatch)
    chance = random.Random(edits)
    made = [assert_each_edit_counts(node, used[node.id], copy, chance, edits) for node in nodes]
    assert sum(made) > 0.8 * edits * len(nodes)


def test_so_does_any_in_a_users_package(mine):
    def lineage():
        return mine.plan().nodes[picks.TRAIN].lineage

    before, chance, path = lineage(), random.Random(0), mine / "myenv/pick.py"
    original = path.read_text()
    for _ in range(5):
        place = edit_a_constant(path, range(100), chance)
        assert lineage() != before, place
        path.write_text(original)


def lines_named_from(function):
    lines, seen, todo = defaultdict(set), set(), [function]
    while todo:
        thing = todo.pop()
        thing = getattr(thing, "__wrapped__", thing)
        if id(thing) in seen or not isinstance(thing, FunctionType):
            continue
        seen.add(id(thing))
        file = Path(thing.__code__.co_filename)
        if not file.is_relative_to(PACKAGE) or SERVING.match(str(file.relative_to(PACKAGE))):
            continue
        codes = [thing.__code__]
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        names = {name for code in codes for name in code.co_names}
        lines[file] |= {line for code in codes for *_, line in code.co_lines()}
        lines[file] |= lines_of_constants_named(file, names)
        for value in (thing.__globals__[name] for name in names & thing.__globals__.keys()):
            todo.append(value)
            if isinstance(value, ModuleType | type):
                todo += [inner for name, inner in vars(value).items() if name in names]
    return lines


def test_a_docstring_counts_where_a_model_is_shown_it(mine, server):
    shutil.copytree(SUPPORT / "plugin", mine / "site")
    asking = '''
        from pydantic import BaseModel
        from guiderail.study import Question

        class Speed(BaseModel):
            """Steps a second."""
            value: int

        class Advice(BaseModel):
            speed: Speed

        class Unshown(BaseModel):
            """Never asked for."""

        def train(job):
            """Asks."""
            job.each_seed(lambda run: run.model.fill([Question("How fast?")], Advice))

        def evaluate(job): ...
        '''
    mine.write("site/toy_study/jobs.py", asking)
    server.answer = lambda _: Say('{"speed": {"value": 1}}')
    model = f"{{name: openai/mine, api_base: '{server.address()}'}}"
    mine.experiment(
        f"model: {model}\nstudies: {{toy: {{seeds: 1, arms: {{a: {{guide: model}}}}}}}}"
    )
    id = "toy/train/sine.a"
    mine.run_here(id)
    for words in ("Never asked for.", "Asks."):
        mine.replace("site/toy_study/jobs.py", words, "Other words.")
    mine.append("site/toy_study/stages.py", "\nPLANNING = 1\n")
    assert id not in mine.stale()
    mine.replace("site/toy_study/jobs.py", "Steps a second.", "Steps an hour.")
    assert mine.stale()[id] == "schemas changed: Speed"
    assert "schemas changed: Speed" in mine.command("accept").partition("not accepted")[2]
    mine.run_here(id)
    assert len(server.seen) == 2
