"""Narrow and 8-bit weights, with tiny random networks of the real architectures."""

import errno
import logging
from types import SimpleNamespace
from unittest.mock import Mock

import huggingface_hub
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from guiderail.llm.config import ModelConfig
from guiderail.llm.embedded import half_precision, likelihood, quantised, weights
from guiderail.llm.embedded.likelihood import Item, Scorer

SIZES = {"vocab_size": 64, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"num_key_value_heads": 2, "intermediate_size": 96, "initializer_range": 0.1}
SIZES |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
ITEMS = [Item((*range(3, 23), 30 + at % 3, 40 + at), [(1,), (2, 3), (6, 3)]) for at in range(9)]


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Gives a network's loader, and its folder."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", tmp_path / "assets")

    def save(kind, dtype=torch.bfloat16, **keys):
        torch.manual_seed(0)
        config, folder = AutoConfig.for_model(kind, **SIZES | keys), tmp_path / kind
        AutoModelForCausalLM.from_config(config).to(dtype).save_pretrained(folder)
        return lambda dtype: AutoModelForCausalLM.from_pretrained(folder, dtype=dtype), folder

    return save


def scores(scorer, items=ITEMS):
    batches = scorer.probabilities(items, {*range(len(items))})
    found = {at: row for batch in batches for at, row in batch.items()}
    return torch.tensor([found[at] for at in range(len(items))], dtype=torch.float64)


def wide_bytes(network):
    return sum(parameter.nbytes for parameter in network.parameters())


@pytest.mark.parametrize(
    ("kind", "keys", "stays_narrow"),
    [
        ("llama", {"tie_word_embeddings": True}, True),
        ("qwen2", {}, True),
        ("llama", {"dtype": torch.float16}, True),
        ("llama", {"dtype": torch.float32}, False),
        ("gemma3_text", {"head_dim": 16, "hidden_size": 48}, False),
    ],
)
def test_narrow_weights_give_the_scores_of_float32(saved, kind, keys, stays_narrow):
    load, folder = saved(kind, **keys)
    network, wide = half_precision.in_float32(load, folder), load(torch.float32)
    assert torch.allclose(scores(Scorer(network)), scores(Scorer(wide)), rtol=0, atol=1e-5)
    assert (wide_bytes(network) < wide_bytes(wide) / 20) == stays_narrow


@pytest.mark.parametrize("kind", ["smollm3", "qwen2"])
@pytest.mark.parametrize("kernels", [True, False])
def test_int8_is_close_to_float32_and_ignores_its_batch(saved, kind, kernels, monkeypatch):
    monkeypatch.setattr(half_precision, "HAS_ONEDNN", half_precision.HAS_ONEDNN and kernels)
    load, folder = saved(kind)
    scorer = Scorer(quantised.in_int8(load, folder), exact=True)
    together = scores(scorer)
    assert 0 < (together - scores(Scorer(load(torch.float32)))).abs().max() < 0.02
    assert torch.cat([scores(scorer, [item]) for item in ITEMS]).equal(together)
    monkeypatch.setattr(likelihood, "BATCH_TOKENS", 8)
    assert scores(scorer, ITEMS[::-1]).flip(0).equal(together)


@pytest.mark.parametrize("cores", [2, 3])
def test_int8_gives_the_same_bits_on_any_number_of_cores(saved, monkeypatch, cores):
    model = saved("smollm3", num_attention_heads=4)
    on_one = scores(Scorer(quantised.in_int8(*model), exact=True))
    monkeypatch.setattr(quantised, "ROWS_A_CORE", 4)
    monkeypatch.setattr(quantised.Cores, "count", cores)
    assert scores(Scorer(quantised.in_int8(*model), exact=True)).equal(on_one)


@pytest.mark.parametrize("window", [16, 28])
def test_int8_respects_a_sliding_window(saved, window):
    load, folder = saved("mistral", sliding_window=window)
    scorer, wide = Scorer(quantised.in_int8(load, folder), exact=True), load(torch.float32)
    for _ in range(2):
        assert torch.allclose(scores(scorer), scores(Scorer(wide)), rtol=0, atol=0.02)


def test_a_later_question_builds_on_the_last(saved):
    scorer, read = Scorer(network := quantised.in_int8(*saved("smollm3")), exact=True), []
    scores(scorer, ITEMS[:1])
    network.model.embed_tokens.register_forward_hook(
        lambda _, given, __: read.append(given[0].numel())
    )
    scores(scorer, ITEMS[1:2])
    assert read == [2 + 2]  # the end of the question, and the first token of two choices


def test_weights_are_converted_once_and_again_when_they_change(saved, monkeypatch):
    first = scores(Scorer(quantised.in_int8(*(model := saved("llama")))))
    with monkeypatch.context() as patch:
        patch.delattr(quantised, "_converted")
        assert scores(Scorer(quantised.in_int8(*model))).equal(first)
    other = quantised.in_int8(*saved("llama", initializer_range=0.3))
    assert not torch.allclose(scores(Scorer(other)), first, atol=0.02)


def test_a_cache_that_is_read_only_is_done_without(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            quantised, "write_atomic", Mock(side_effect=OSError(errno.EROFS, "read-only"))
        )
        unkept = scores(Scorer(quantised.in_int8(*(model := saved("llama")))))
    assert scores(Scorer(quantised.in_int8(*model))).equal(unkept)


def test_a_download_shows_its_size_and_progress(tmp_path, monkeypatch, caplog, capsys):
    """With a mock of the hub's client."""
    about = {"filename": "model.safetensors", "commit_hash": "c", "file_size": 2_500_000_000}
    files = [SimpleNamespace(**about, will_download=new) for new in (True, False)]

    def download(*_, tqdm_class, **__):
        (tmp_path / about["filename"]).touch()
        with tqdm_class(total=about["file_size"]) as bar:
            bar.update(about["file_size"])

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(
        huggingface_hub,
        "snapshot_download",
        lambda _, dry_run, **__: files if dry_run else tmp_path,
    )
    with caplog.at_level(logging.INFO):
        weights.fetch(ModelConfig(name="embedded/some/model"))
    assert "2.50 GB" in caplog.text
    assert "100%" in capsys.readouterr().err
