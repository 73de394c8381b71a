"""Compiling costs these tests more than computing, so they share shapes wherever they can."""

import jax
import pytest
from typer.testing import CliRunner

from guiderail.cli.project import Project as Workspace
from guiderail.studies.hanabi.commands.app import app
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.learning.agents import Agent


@pytest.fixture(scope="module", autouse=True)
def _few_games_at_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matches, "BLOCK", 10)
        yield


@pytest.fixture(scope="session")
def new_agent():
    """As one program, where `Agent.new` compiles each operation apart."""
    compiled = jax.jit(Agent.new, static_argnums=(0, 1))
    return lambda variant, network: compiled(variant, network, jax.random.key(0))


@pytest.fixture
def command():
    """What `guiderail hanabi ...` prints."""

    def invoke(*arguments, typed=()):
        keys = {"input": "".join(f"{line}\n" for line in typed), "catch_exceptions": False}
        done = CliRunner().invoke(app, list(map(str, arguments)), obj=Workspace(), **keys)
        assert done.exit_code == 0, done.output
        return done.stdout

    return invoke
