"""Refuses an experiment in which a model would be given the answers of another server."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress

from guiderail.io.files import digest, read_json
from guiderail.llm.config import ModelConfig
from guiderail.llm.hosted import servers
from guiderail.llm.transcript import read_transcript, transcripts_under
from guiderail.pipeline.layout import Folders

log = logging.getLogger(__name__)


def clashes(models: Iterable[ModelConfig], folders: Folders) -> Iterator[tuple[ModelConfig, str]]:
    """Among these models, or with stored answers. A finished stage would never notice."""
    firsts: dict[str, ModelConfig] = {}
    for model in {m.model_dump_json(): m for m in models if m.api_base}.values():
        first = firsts.setdefault(digest(model.identity), answered_before(model, folders) or model)
        if fault := servers.clash(model, first):
            yield model, fault
        elif servers.elsewhere(model, first):
            log.warning(
                "'%s' at %s shares the answers from %s, since its `revision` is the same",
                *(model.short_name, model.api_base, first.api_base),
            )


def answered_before(model: ModelConfig, folders: Folders) -> ModelConfig | None:
    """A clone has no store, and one of guiderail 0.1 names no servers, but their plans do."""
    if not servers.first_served(folders.answers, model) and (
        planned := _in_old_plans(model, folders)
    ):
        servers.claim(folders.answers, planned)
        return planned
    return servers.first_served(folders.answers, model)


def _in_old_plans(model: ModelConfig, folders: Folders) -> ModelConfig | None:
    for path in sorted(folders.results.glob("*/plan/plan.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):  # it is written afresh
            for id, node in read_json(path)["nodes"].items():
                if node["model"] and node["model"]["id"] == model.id:
                    planned = ModelConfig.model_validate(node["model"])
                    for transcript in transcripts_under(path.parents[1] / id)[:1]:
                        first = next(read_transcript(transcript), None)
                        if first and first.request.model == planned.identity == model.identity:
                            return planned
    return None
