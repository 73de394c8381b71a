"""Checkpoints of unusual kinds, tiny and random, and downloads that are stopped."""

import io
import json
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
import transformers
from PIL import Image

from guiderail.errors import GuiderailError
from guiderail.llm.config import ModelConfig
from guiderail.llm.embedded import weights
from guiderail.llm.embedded.model import Embedded
from guiderail.llm.question import Question
from guiderail.llm.record import Request

LETTERS = "ablr<>think\u0120\u010a"  # the last two stand for a space and a line break
SIZES = {"vocab_size": 32, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"num_key_value_heads": 2, "intermediate_size": 32}
WHICH = Question("a", ("l", "r"))
TURN = "{% set said = messages[0].content %}{{ said if said is string else said[-1].text }}b "


def embedded(folder, network, template):
    tokenizer = transformers.Qwen2Tokenizer(
        vocab={letter: at for at, letter in enumerate(LETTERS)},
        merges=[],
        extra_special_tokens=["</think>"],
    )
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    network.save_pretrained(folder)
    return Embedded(folder, ModelConfig(name=str(folder)), threads=1)


def answer(model, question):
    request = Request.of(ModelConfig(name="./any"), question)
    ((_, reply),) = model.answer([request], {request.key})
    return reply


def test_reasoning_that_a_template_opens_is_closed_before_the_choices(tmp_path, monkeypatch):
    network = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES))
    model = embedded(tmp_path, network, TURN + "<think>\n")
    stem = model.item(Request.of(ModelConfig(name="./any"), WHICH)).stem
    assert model.tokenizer.decode(stem) == "ab <think>\n</think>\n\n"
    written = model.tokenizer.encode("l</think>r" + model.tokenizer.eos_token)
    monkeypatch.setattr(model.network, "generate", lambda **_: torch.tensor([[*stem, *written]]))
    assert answer(model, Question("a")).text == "l</think>r"


@pytest.mark.skipif(transformers.utils.is_torchvision_available(), reason="it is installed")
def test_a_checkpoint_that_sees_answers_text_without_torchvision(tmp_path):
    config = transformers.Qwen3_5Config(
        text_config=SIZES | {"layer_types": ["linear_attention", "full_attention"]},
        vision_config={"depth": 1, "hidden_size": 32, "num_heads": 2, "out_hidden_size": 32},
    )
    about = {"processor_class": "Qwen3VLProcessor", "image_processor_type": "Qwen2VLImageProcessor"}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(about))
    model = embedded(tmp_path, transformers.Qwen3_5ForConditionalGeneration(config), TURN)
    row = torch.tensor([model.tokenizer.encode("ab ")])
    expected = model.network(input_ids=row).logits[0, -1, 2:4].softmax(0).tolist()
    assert answer(model, WHICH).probabilities == pytest.approx(expected, abs=1e-4)
    assert answer(model, Question("a", max_tokens=2)).output_tokens
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "PNG")
    with pytest.raises(GuiderailError, match=r"was sent an image.*install torchvision"):
        answer(model, Question("a", images=(file.getvalue(),)))


COMMIT = "c" * 40
HUB_MODEL = ModelConfig(name=f"embedded/some/model@{COMMIT}")
SHARDS = ["model-1.safetensors", "model-2.safetensors"]
FILES = dict.fromkeys(["config.json", *SHARDS, "tokenizer.json", "tokenizer_config.json"], "{}")
FILES |= {"model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))})}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the client's downloads, and stops after `room` files. Its cache is real."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    folder = tmp_path / "models--some--model/snapshots" / COMMIT
    hub, cached = (
        SimpleNamespace(folder=folder, files=FILES, room=99),
        huggingface_hub.snapshot_download,
    )
    folder.mkdir(parents=True)

    def snapshot(name, dry_run, local_files_only=False, **keys):
        if not dry_run:
            return cached(name, local_files_only=True, **keys)
        about = {"commit_hash": COMMIT, "file_size": 1}
        return [
            SimpleNamespace(filename=file, will_download=not (folder / file).exists(), **about)
            for file in sorted(hub.files)
        ]

    def download(_, file, **__):
        if not hub.room:
            raise KeyboardInterrupt
        hub.room -= 1
        (folder / file).write_text(hub.files[file])

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return hub


@pytest.mark.parametrize("files", range(len(FILES)))
def test_a_stopped_download_goes_on(hub, files):
    hub.room = files
    with pytest.raises(KeyboardInterrupt):
        weights.fetch(HUB_MODEL)
    assert weights.on_disk(HUB_MODEL) is None
    hub.room = len(FILES) - files
    assert {path.name for path in weights.fetch(HUB_MODEL).iterdir()} == set(FILES)
    assert weights.on_disk(HUB_MODEL) == hub.folder


def test_weights_alone_are_no_whole_download(hub):
    (weights.fetch(HUB_MODEL) / "tokenizer_config.json").unlink()
    assert (weights.fetch(HUB_MODEL) / "tokenizer_config.json").exists()


def test_a_model_with_no_safetensors_is_not_reported_as_fetched(hub):
    hub.files = {"config.json": "{}"}
    with pytest.raises(GuiderailError, match="no whole set of safetensors"):
        weights.fetch(HUB_MODEL)
