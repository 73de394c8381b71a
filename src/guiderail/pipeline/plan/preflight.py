"""What a run would ask and cost, and what this machine lacks for it."""

from dataclasses import dataclass, field
from importlib.util import find_spec

from guiderail.errors import GuiderailError
from guiderail.llm import wording
from guiderail.llm.config import FREE, ModelConfig
from guiderail.llm.embedded import weights
from guiderail.llm.hosted import keys
from guiderail.llm.record import Request
from guiderail.llm.store.answers import Store
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.store.lookup import Transcripts, as_answered
from guiderail.pipeline import layout
from guiderail.pipeline.cache.receipts import Status
from guiderail.pipeline.plan.config import Experiment
from guiderail.pipeline.plan.nodes import not_run
from guiderail.pipeline.plan.planner import study_stages

LETTERS_A_TOKEN = 3.5  # English is nearer 4, so this errs on the dear side
IMAGE_TOKENS = 1600


@dataclass
class Calls:
    model: ModelConfig
    stored: set[str] = field(default_factory=set)
    new: dict[str, Request] = field(default_factory=dict)
    unforeseen: list[str] = field(default_factory=list)  # stages that ask as they go

    @property
    def is_paid(self) -> bool:
        """Whether they may cost money, as they may where the price is not known."""
        return bool(self.new or self.unforeseen) and self.model.list_price != FREE

    @property
    def input_tokens(self) -> int:
        listed = not self.model.embedded
        turns = (t for r in self.new.values() for t in wording.messages(r, list_choices=listed))
        images = sum(len(request.images) for request in self.new.values())
        return (
            round(sum(len(t["content"]) for t in turns) / LETTERS_A_TOKEN) + images * IMAGE_TOKENS
        )

    @property
    def usd(self) -> float:
        """If every answer is as long as it may be, and none is asked for again."""
        output = sum(wording.answer_tokens(r) + self.model.room_to_think for r in self.new.values())
        return (self.model.list_price or FREE).of(self.input_tokens, output)


@dataclass(frozen=True)
class Preflight:
    calls: list[Calls]
    spent_usd: float
    notes: list[str]
    warnings: list[str]
    problems: list[str]  # each would stop the run, or leave a study out of it


def run_preflight(experiment: Experiment, status: dict[str, Status]) -> Preflight:
    calls, asking = _calls(experiment, status), experiment.asking
    spent = Ledger(layout.STORE, experiment.name).spent()
    problems = [not_run(*reason) for reason in experiment.left_out.items()]
    problems += [
        fault for study, config in experiment.runnable.values() for fault in study.check(config)
    ]
    warnings = [w for study, config in experiment.runnable.values() for w in study.warnings(config)]
    arms = (a for _, config in experiment.runnable.values() for a in config.arms_to_run.values())
    models = [*(arm.answered_by for arm in arms), *(needed.model for needed in calls)]
    warnings += dict.fromkeys(m.retirement for m in models if m and m.retirement)
    if any(r.gpus for r in experiment.resources.values()) and not find_spec("jax_plugins"):
        warnings.append("`resources` ask for GPUs, and JAX can use none without the extra `cuda`")
    notes = []
    for needed in (c for c in calls if c.new or c.unforeseen):
        model = needed.model
        if asking.offline:
            problems += [
                f"`offline` is true, but '{model.name}' has no stored answer to {request.excerpt}"
                for request in list(needed.new.values())[:1]
            ]
        elif not model.embedded:
            try:
                keys.api_key(model)
            except GuiderailError as error:
                problems.append(str(error))
        elif not weights.on_disk(model):
            if model.id.startswith("embedded/"):
                notes.append(f"'{model.name}' will be downloaded; `guiderail fetch` does it now")
            else:
                problems.append(f"`model`: {model.id} is not a model's folder")
    cost = sum(needed.usd for needed in calls)
    if cost and asking.budget_usd is not None and not asking.offline:
        if spent >= asking.budget_usd:
            problems.append(f"`budget_usd` of ${asking.budget_usd:g} is spent; raise it")
        elif spent + cost > asking.budget_usd:
            notes.append(f"the run may stop at its `budget_usd` of ${asking.budget_usd:g}")
    return Preflight(calls, spent, notes, warnings, problems)


def _calls(experiment: Experiment, status: dict[str, Status]) -> list[Calls]:
    store, transcripts = Store(layout.STORE), Transcripts(layout.STORE, layout.RESULTS)
    by_model: dict[str, Calls] = {}
    for study in experiment.runnable:
        for id, stage in study_stages(experiment, study).items():
            if stage.model is None or status[id].done:
                continue
            calls = by_model.setdefault(stage.model.model_dump_json(), Calls(stage.model))
            if stage.questions is None:
                calls.unforeseen.append(id)
                continue
            asked = [Request.of(stage.model, question) for question in stage.questions()]
            for request in as_answered(asked, stage.model, experiment.asking, store, transcripts):
                if store.get(request):
                    calls.stored.add(request.key)
                else:
                    calls.new[request.key] = request
    for calls in (calls for calls in by_model.values() if calls.new):
        for key in [record.request.key for record in transcripts.find(calls.new)]:
            calls.stored.add(key)
            del calls.new[key]
    return list(by_model.values())
