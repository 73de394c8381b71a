"""Every command and example of the README, the tutorial and the how-to guides, as it is written.

The model is the smallest one, training is brief, and `pip` installs from this clone.
"""

import re
import shlex
from itertools import groupby
from pathlib import Path

import pytest
from huggingface_hub import constants

from guiderail.pipeline.reads.digests import MEMORY
from support.compiler import QUICK_TO_COMPILE
from support.project import ROOT, Project, needs_slurm

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BLOCK = re.compile(r"(?:as `(\S+)`:\n\n)?^```(\w+)\n(?:# (\S+\.\w+)\n)?(.*?)^```", re.S | re.M)
QUICKER = {
    "HuggingFaceTB/SmolLM3-3B": SMALL,
    r"seeds=10": "seeds=1, samples=200, episodes=2, guides_alone=False, greedy=False",
    r"seeds: 10": "seeds: 1\n    samples: 200\n    episodes: 2\n    guides_alone: false"
    "\n    greedy: false",
    r"(steps[=:] ?)[\d_]{4,}": r"\g<1>1024",
    r"(?<=into words\n)": "seeds=1, samples=200, steps=1024, episodes=2, guides_alone=False,\n"
    "greedy=False, arms={'novelty': None, 'blind': None}, figures={'film': None},\n",
    r"tune=8,": "tune=1,",
    r"questions=300": "questions=10",
    r"\./run pytest": f"pytest -n0 {ROOT}/tests/test_packaging.py -k pyyaml -p no:cacheprovider",
    r"\./run ": "",
    r"pip install": "uv pip install --no-deps --no-build-isolation --python python --target site",
    r"git\+URL": f"git+{ROOT.as_uri()}",
    r"PATH/": f"{ROOT}/",
}
PRELUDE = f"import guiderail.llm.config\nguiderail.llm.config.DEFAULT_MODEL = {SMALL!r}\n"
# What each page's commands must print. The first group starts in an empty folder.
ANYWHERE = {
    "docs/how-to/environment.md": "mine: config is valid",
    "docs/how-to/learner.md": "too little evidence to tell whether the model helped",
    "docs/how-to/mechanisms.md": "whether the arm 'Model, formula' helped",
    "docs/how-to/large-tasks.md": "student_agreement",
    "docs/how-to/baselines.md": "censored",
    "docs/how-to/library.md": "scripted -",
    "docs/how-to/compare.md": "guided  5      0.708  0.432",
    "docs/how-to/plugins.md": "bandit/train/model",
    "docs/how-to/simulators.md": "game over",
}
IN_A_PROJECT = {
    "README.md": "1 passed",
    "docs/install.md": "Usage: guiderail",
    "docs/how-to/advice.md": "terse",
    "docs/how-to/models.md": "gpt-6.2-sol: 5 calls to make",
    "docs/how-to/experiments.md": "gentle: config is valid",
    "docs/how-to/cluster.md": "The report is results/mine/report.html",
    "docs/how-to/share.md": "dvc_plots/index.html",
    "docs/how-to/rerun.md": "no change of code or packages to accept",
}


def script_of(page):
    """Files are saved, commands share a shell, and Python blocks in a row share a program."""
    text = (ROOT / page).read_text()
    for pattern, quicker in QUICKER.items():
        text = re.sub(pattern, quicker, text)
    blocks = [(kind, before or inside, code) for before, kind, inside, code in BLOCK.findall(text)]
    assert 2 * len(blocks) == text.count("```")
    for (kind, name), group in groupby(blocks, lambda block: block[:2]):
        code = "".join(block[2] for block in group)
        if name:
            yield f"printf %s {shlex.quote(code)} >{name}"
            if name.startswith("config/experiments/"):
                yield f"python -c {shlex.quote(validating(name))}"
        else:
            yield {"sh": code, "python": f"python -c {shlex.quote(PRELUDE + code)}"}[kind]


def validating(name):
    imports = "from guiderail.pipeline.plan import config"
    return f"{imports}; config.load_experiment({Path(name).stem!r})"


def follow(page, project, *within):
    who = {
        f"GIT_{role}_{key}": "t@example.org"
        for role in ("AUTHOR", "COMMITTER")
        for key in ("NAME", "EMAIL")
    }
    (cache := project.root.parent / "cache/guiderail").mkdir(parents=True)
    MEMORY.mkdir(parents=True, exist_ok=True)
    (cache / MEMORY.name).symlink_to(MEMORY)  # or each page would hash every package again
    caches = {"XDG_CACHE_HOME": str(cache.parent), "HF_HOME": constants.HF_HOME}
    project.env |= who | caches | QUICK_TO_COMPILE | {"OPENAI_API_KEY": "none"}
    return project.run(*within, "bash", "-euc", "\n".join(script_of(page)))


def test_no_guide_is_left_out():
    guides = {str(path.relative_to(ROOT)) for path in ROOT.glob("docs/how-to/*.md")}
    assert guides <= {*ANYWHERE, *IN_A_PROJECT}


def test_the_readmes_links_lead_somewhere():
    text = (ROOT / "README.md").read_text() + (ROOT / "CONTRIBUTING.md").read_text()
    assert [link for link in re.findall(r"\]\((.*?)[#)]", text) if not (ROOT / link).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize("page", ANYWHERE)
def test_a_page_that_needs_no_project(page, tmp_path, small_model):
    folder = Project(tmp_path / "folder")
    for arm in ("ppo", "guided"):
        for seed in range(3):
            folder.write(f"logs/{arm}/seed_{seed}/monitor.csv", f"#{{}}\nr,l,t\n{seed},9,1\n")
    assert ANYWHERE[page] in follow(page, folder)


@pytest.mark.slow
def test_from_a_wheel_the_tutorial_gives_the_same_numbers_both_ways(outside, small_model):
    folder = Project(outside / "folder")
    folder.root.mkdir()
    folder.env = outside.env
    assert "The report is results/mine/report.html" in follow("docs/tutorial.md", folder)
    pipeline, python = Project(folder / "door"), Project(folder / "runs/door")
    assert pipeline.tables("mine") == python.tables("python")
    report = (pipeline / "results/mine/report.html").read_text()
    assert re.search(r"\d+ questions: \d+ wrong, ", report)


@pytest.mark.slow
@pytest.mark.parametrize("page", IN_A_PROJECT)
def test_a_page_in_a_project_that_has_run(page, finished):
    within = ()
    if page.endswith("cluster.md"):
        needs_slurm()
        within = (ROOT / "scripts/with-slurm", "timeout", "800")
        (finished / "results/mine/report/receipt.json").unlink()
    assert IN_A_PROJECT[page] in follow(page, finished, *within)
