"""Scoring as a tree, with tiny random networks of the real architectures."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from guiderail.llm.embedded import likelihood
from guiderail.llm.embedded.likelihood import Item, Scorer
from guiderail.llm.embedded.model import no_kernel_downloads

SIZES = {"vocab_size": 64, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"num_key_value_heads": 2, "intermediate_size": 32, "initializer_range": 0.3}
SIZES |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
NEO = {"num_layers": 2, "attention_types": [[["global", "local"], 1]], "window_size": 28}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}
OPENING = tuple(range(3, 23))
ITEMS = [
    Item((*OPENING, 30 + at % 3, 40 + at, 50), [(1,), (2, 3), (2, 4, 5), (6, 3)]) for at in range(9)
]


def network(kind, **keys):
    torch.manual_seed(0)
    with no_kernel_downloads():
        return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES | keys)).eval()


def scores(scorer, wanted=range(9)):
    return {
        at: row for batch in scorer.probabilities(ITEMS, {*wanted}) for at, row in batch.items()
    }


@torch.inference_mode()
def plain(network, item):
    totals = []
    for ending in item.endings:
        logprobs = (
            network(torch.tensor([item.stem + ending]), use_cache=False).logits[0].log_softmax(-1)
        )
        totals.append(sum(logprobs[len(item.stem) - 1 + at, t] for at, t in enumerate(ending)))
    return torch.stack(totals).softmax(0).tolist()


@pytest.mark.parametrize(
    ("kind", "keys", "trees"),
    [
        ("llama", {}, True),
        ("smollm3", {"no_rope_layer_interval": 2}, True),
        ("qwen3", {"head_dim": 16}, True),
        ("gpt2", {"max_position_embeddings": 30}, True),
        ("mistral", {"sliding_window": 16}, True),
        ("mistral", {"sliding_window": 28}, True),
        ("gpt_neo", NEO, True),
        ("phi3", {"original_max_position_embeddings": 22, "rope_parameters": LONG_ROPE}, True),
        ("bloom", {}, False),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
        ("qwen3_5_text", {"layer_types": ["linear_attention", "full_attention"]}, False),
    ],
)
@pytest.mark.parametrize("batch_tokens", [8, 512])
def test_scores_equal_a_plain_call_for_each_choice(kind, keys, trees, batch_tokens, monkeypatch):
    monkeypatch.setattr(likelihood, "BATCH_TOKENS", batch_tokens)
    scorer = Scorer(own := network(kind, **keys))
    found = scores(scorer)
    assert scorer.takes_trees == trees
    for at, item in enumerate(ITEMS):
        assert found[at] == pytest.approx(plain(own, item), abs=1e-4)
    assert scores(scorer, [4]) == {4: found[4]}


def test_attention_by_place_is_noticed_though_no_setting_tells_of_it():
    own = network("gpt_neo", **NEO)
    own.config.window_size = 10_000  # its layers keep theirs
    scorer = Scorer(own)
    list(scorer.probabilities(ITEMS[:1], {0}))  # a small tree, which passes
    found = scores(scorer)
    for at, item in enumerate(ITEMS):
        assert found[at] == pytest.approx(plain(own, item), abs=1e-4)


def test_each_distinct_token_is_computed_once():
    scorer, read = Scorer(own := network("llama")), []
    scores(scorer)
    own.get_input_embeddings().register_forward_hook(
        lambda _, given, __: read.append(given[0].numel())
    )
    scores(scorer)
    assert read == [len(OPENING) + 3 + 9 * (2 + 3)]


def test_a_choice_loses_only_the_chance_of_those_that_go_on_from_it():
    item = Item.of([[7, 1], [7, 1, 2], [7, 1, 2, 3], [7, 4]])
    totals = torch.tensor([0.6, 0.2, 0.05, 0.2]).log()
    assert item.shares(totals) == pytest.approx([0.4 / 0.8, 0.15 / 0.8, 0.05 / 0.8, 0.2 / 0.8])
