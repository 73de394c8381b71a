"""The authors' PyTorch networks as ours. Their sizes are read from their tensors."""

from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

from guiderail.envs.hanabi import observation
from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.errors import GuiderailError
from guiderail.rl.weights import as_tree
from guiderail.studies.hanabi.evaluation.search.belief import Belief
from guiderail.studies.hanabi.evaluation.search.settings import BeliefNetwork
from guiderail.studies.hanabi.guidance import prior_file
from guiderail.studies.hanabi.learning.agents import Agent
from guiderail.studies.hanabi.learning.pretrained.pthw import read_settings, read_tensors
from guiderail.studies.hanabi.settings import Network

FULL = VARIANTS["full"]
OWN_HAND = FULL.hand * FULL.kinds_of_card
UNUSED = ("pred_1st.", "pred.")  # heads that only help training

Tensors = dict[str, np.ndarray]


def imported(path: Path) -> Agent | Belief:
    tensors = {n: t for n, t in read_tensors(path).items() if not n.startswith(UNUSED)}
    try:
        made, layers = (_belief if "emb.weight" in tensors else _agent)(tensors)
    except KeyError as error:
        raise GuiderailError(f"{path}: is no network of the paper's; it lacks {error}") from None
    except (ValueError, IndexError):
        raise GuiderailError(f"{path}: its tensors do not have the paper's shapes") from None
    if tensors:
        raise GuiderailError(f"{path}: has tensors of another network, such as {min(tensors)!r}")
    like = jax.eval_shape(lambda: made.new(FULL, made.network, jax.random.key(0)))  # type: ignore[arg-type]
    params = as_tree(path, {f"params/{name}": array for name, array in layers.items()}, like.params)
    if isinstance(made, Belief):
        return replace(made, params=params)
    return replace(made, params=params, bonus=jax.device_put(_bonus(path)))


def _bonus(path: Path) -> np.ndarray:
    """instructQ plays with its prior, at the strength that it had when it was saved."""
    settings = read_settings(path)
    if not (settings.is_q and settings.llm_prior):
        return np.zeros((len(FULL.last_moves), FULL.no_op), np.float32)
    if not (prior := path.with_name("llm.pkl")).is_file():
        raise GuiderailError(f"{path}: plays with a prior, but has no llm.pkl beside it")
    weight = settings.pikl_lambda * settings.pikl_beta
    return np.array(weight * np.array(prior_file.read_prior(prior, FULL)), np.float32)


def _agent(theirs: Tensors) -> tuple[Agent | Belief, Tensors]:
    """Takes out of `theirs` what it uses."""
    layers = sum(n.startswith("priv_net.") and n.endswith(".weight") for n in theirs)
    depth = sum(name.startswith("lstm.weight_ih_l") for name in theirs)
    width = theirs["fc_a.weight"].shape[1]
    ours = _dense(theirs, "fc_a", "choices") | _dense(theirs, "fc_v", "value")
    ours |= _dense(theirs, "publ_net.0" if layers else "net.0", "public")
    for layer in range(layers):
        ours |= _dense(theirs, f"priv_net.{2 * layer}", f"private_{layer}")
    for layer in range(depth):
        ours |= _lstm(theirs, "lstm", layer, f"memory_{layer}")
    network = Network(observation="obl", width=width, layers=layers, memory_layers=depth)
    return Agent(FULL, network, None, jax.numpy.zeros(())), ours


def _belief(theirs: Tensors) -> tuple[Agent | Belief, Tensors]:
    network = BeliefNetwork(kind="lstm", width=theirs["fc.weight"].shape[1])
    ours = {"card/kernel": theirs.pop("emb.weight").T} | _dense(theirs, "fc", "choices")
    ours |= _lstm(theirs, "auto_regress", 0, "slots")
    for layer in range(2):
        ours |= _dense(theirs, f"net.{2 * layer}", f"private_{layer}")
        ours |= _lstm(theirs, "lstm", layer, f"memory_{layer}")
    return Belief(FULL, network, None), ours


def _dense(theirs: Tensors, name: str, ours: str) -> Tensors:
    kernel = theirs.pop(f"{name}.weight").T
    if len(kernel) == OWN_HAND + observation.sizes(FULL, "obl")[0]:
        kernel = kernel[OWN_HAND:]  # older networks were shown their own hand too, as zeros
    return {f"{ours}/kernel": kernel, f"{ours}/bias": theirs.pop(f"{name}.bias")}


def _lstm(theirs: Tensors, name: str, layer: int, ours: str) -> Tensors:
    def part(kind: str) -> np.ndarray:
        return theirs.pop(f"{name}.{kind}_l{layer}")

    whole = {"i{}/kernel": part("weight_ih"), "h{}/kernel": part("weight_hh")}
    whole["h{}/bias"] = part("bias_ih") + part("bias_hh")
    return {
        f"{ours}/{key.format(gate)}": block.T
        for key, blocks in whole.items()
        for gate, block in zip("ifgo", np.split(blocks, 4), strict=True)
    }
