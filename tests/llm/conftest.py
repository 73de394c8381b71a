from contextlib import ExitStack
from itertools import count

import pytest

from guiderail.llm.client import Client
from guiderail.llm.config import Asking, ModelConfig
from guiderail.llm.source import Source
from guiderail.llm.store.answers import Store
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.transcript import read_transcript
from guiderail.pipeline.plan.config import load_catalog
from support.project import ROOT
from support.providers import MODELS


@pytest.fixture(scope="session")
def named():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        context = {"catalog": load_catalog()}
    return lambda name, **more: ModelConfig.model_validate({"name": name} | more, context=context)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def client(tmp_path, store):
    """A new job's view of a model, over one store."""
    numbers = count()

    def make(model, **asking):
        ledger = Ledger(store.folder, "mine")
        source = Source(model, Asking(**asking), store, ledger, results=tmp_path / "results")
        journal = tmp_path / f"journal{next(numbers)}"
        made = Client(stack.enter_context(source), journal)
        made.records = lambda: list(read_transcript(journal))
        made.source = source
        return made

    with ExitStack() as stack:
        yield make


@pytest.fixture(params=list(MODELS))
def provider(request):
    return request.param


@pytest.fixture
def hosted(named, server, provider):
    return named(MODELS[provider], api_base=server.address(provider))


@pytest.fixture
def gpt(named, server):
    return named("gpt-4o", api_base=server.address())
