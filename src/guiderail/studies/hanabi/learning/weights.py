"""An agent as one safetensors file, which holds all that it needs to play."""

from pathlib import Path
from typing import Any

import jax

from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.rl.weights import load_tree, save_tree
from guiderail.studies.hanabi.learning.agents import Agent
from guiderail.studies.hanabi.learning.header import KEY, Header, read_header


def _tree(agent: Agent) -> dict[str, Any]:
    return {**agent.params, "bonus": agent.bonus}


def save_agent(path: Path, agent: Agent, instruction: str = "") -> None:
    header = Header(variant=agent.variant.name, network=agent.network, instruction=instruction)
    save_tree(path, _tree(agent), KEY, header)


def load_agent(path: Path, variant: str | None = None) -> Agent:
    header = read_header(path, variant)
    shape = VARIANTS[header.variant], header.network
    tree = load_tree(path, _tree(jax.eval_shape(lambda: Agent.new(*shape, jax.random.key(0)))))
    return Agent(*shape, {"params": tree["params"]}, tree["bonus"])
