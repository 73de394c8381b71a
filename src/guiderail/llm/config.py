"""Which model answers, how to reach it, and the rules that an experiment asks under."""

import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    ValidationInfo,
    model_validator,
)

from guiderail.errors import suggest
from guiderail.io.settings import AnyCase, Count, KeyFaultError, Name, OneOrMore, Settings
from guiderail.llm.hosted.listing import Listing, listing

Form = Annotated[Literal["choices", "text"], AnyCase]

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"  # also that of the experiment `laptop`
EMBEDDED = "embedded/"
FOLDERS = ("/", "./", "../", "~/")
KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "gemini": "GOOGLE_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
}
THINKING_TOKENS = 4096  # for a model that thinks, and was given no `thinking_tokens`
NOTICE = timedelta(days=60)  # before a model's end, from which `check` warns
# Options that guiderail sets itself, or that would swap the model or put a key in a result.
RESERVED_OPTION = re.compile(
    r"model|messages|stream|n|temperature|max_(completion_)?tokens|response_format|"
    r"(top_)?logprobs|drop_params|mock_.*|api_base|base_url|.*(fallback|retries|headers).*|"
    r".*(key|token|secret|password|credentials)",
    re.IGNORECASE,
)


class Price(Settings):
    """US dollars for a million tokens.

    Attributes:
        input: For the question.
        output: For the answer.
    """

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


FREE = Price(input=0, output=0)


class Identity(Settings):
    """All about a model that can change its answers. Its address, key and price cannot.

    Attributes:
        id: What LiteLLM or the Hugging Face hub calls it.
        revision: A hub model's commit. For a server it is any label, to be changed when the weights
            change.
        dtype: The number format of an embedded model.
        temperature: A model that refuses it answers at its own, with a warning. An embedded model
            is always greedy.
        thinking_tokens: Added to an answer's length. By default it is 4,096 for a hosted model that
            reasons.
        logprobs: If false, the model states its choice, and is not asked for probabilities.
        options: More arguments for LiteLLM, such as `seed`.
    """

    id: str = Field(min_length=1)
    revision: str = ""
    dtype: Annotated[Literal["float32", "bfloat16", "float16", "int8"], AnyCase] = "float32"
    temperature: float | None = Field(0.0, ge=0, le=2)
    thinking_tokens: int = Field(0, ge=0)
    logprobs: bool = True
    options: dict[str, JsonValue] = Field(default_factory=dict)

    @property
    def embedded(self) -> bool:
        return self.id.startswith((EMBEDDED, *FOLDERS))

    @property
    def ignores_batch(self) -> bool:
        """In floating point, the other questions of a batch move an answer by about 1e-5."""
        return not self.embedded or self.dtype == "int8"

    @property
    def in_folder(self) -> bool:
        return self.id.startswith(FOLDERS)

    @property
    def form(self) -> Form:
        """How it is best asked: a small model scores choices, and a large one writes."""
        return "choices" if self.embedded else "text"

    @property
    def provider(self) -> str:
        return self.id.partition("/")[0]


def _plain_address(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should look like http://127.0.0.1:8000/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("must hold no password or query; name a key's variable in `key_variable`")
    return address.rstrip("/")


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("should name an environment variable, in capitals, and not be the key")
    return name


Address = Annotated[str, AfterValidator(_plain_address)]


class ModelConfig(Identity):
    """A model, and how to reach it.

    Attributes:
        name: As config gives it.
        label: In the names of arms, when there are several models.
        api_base: The address of the user's own server.
        moved_from: The `api_base` whose answers it keeps.
        key_variable: The environment variable that holds its key.
        price: In US dollars for a million tokens. By default, LiteLLM's.
        context_tokens: The most that it can read.
        vision: Whether a study that has a picture and a text for it shows the picture.
        weights_digest: Of a model's folder. It is worked out, and never written by hand.
    """

    name: str
    label: Name | None = None
    api_base: Address | None = None
    moved_from: Address | None = None
    key_variable: Annotated[str, AfterValidator(_variable_name)] | None = None
    price: Price | None = None
    context_tokens: Count | None = None
    vision: bool = False
    weights_digest: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_catalog(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, str):
            data = {"name": data}
        if not isinstance(data, Mapping):
            return data
        data = {key.lower(): value for key, value in data.items()}
        if not isinstance(name := data.get("name"), str):
            raise KeyFaultError("name", message="is missing; say which model")
        if name.startswith(EMBEDDED) and "@" in name:
            name, data["revision"] = name.rsplit("@", 1)
        catalog = (info.context or {}).get("catalog", {})
        known = {key.lower(): key for key in catalog}
        listed = known.get(name.removeprefix(EMBEDDED).lower())
        listed = listed or next((key for key in catalog if catalog[key].get("id") == name), None)
        if listed:
            data, name = {**catalog[listed], **data}, listed
        elif "/" not in data.get("id", name):
            raise ValueError(
                f"'{name}' is not in config/models.yaml ({suggest(name, catalog)}); give any "
                "other as PROVIDER/MODEL for LiteLLM, embedded/HUGGING_FACE_ID or ./FOLDER"
            )
        data = {"id": name, **data, "name": name}
        if digest_of := (info.context or {}).get("weights_digest"):
            if "weights_digest" in data:
                raise KeyFaultError("weights_digest", message="is worked out; use `revision`")
            if str(data["id"]).startswith(FOLDERS):
                data["weights_digest"] = digest_of(data["id"])
        return data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for option in filter(RESERVED_OPTION.fullmatch, self.options):
            raise KeyFaultError("options", option, message="cannot be set as an option")
        if self.embedded:
            for key in ("api_base", "options", "temperature"):
                if getattr(self, key):
                    raise KeyFaultError(key, message="is not for a model that runs in the job")
        if self.moved_from and not self.api_base:
            raise KeyFaultError("moved_from", message="needs the new address in `api_base`")
        return self

    @property
    def identity(self) -> dict[str, Any]:
        """Defaults are left out, so that a setting added later leaves old answers valid."""
        fields = self.model_dump(include=set(Identity.model_fields), exclude_defaults=True)
        fields |= {"weights": self.weights_digest} if self.weights_digest else {}
        # A server of one's own may call anything "gpt-4o". Its answers are not the provider's.
        return fields | ({"own_server": True} if self.api_base else {})

    @property
    def short_name(self) -> str:
        last = self.name.rstrip("/").rpartition("/")[2]
        return self.label or re.sub(r"[^A-Za-z0-9_.-]+", "-", last).strip("-.")

    @property
    def _local(self) -> bool:
        if self.api_base:
            return urlsplit(self.api_base).hostname in ("localhost", "127.0.0.1", "::1")
        return self.embedded or self.provider.startswith("ollama")

    @property
    def _provided(self) -> bool:
        """It is the provider's model, as one from config/models.yaml is even behind a proxy."""
        return not self.embedded and ("/" not in self.name or not self._local)

    @property
    def listed(self) -> Listing | None:
        """What LiteLLM's table says of it."""
        return listing(self.id) if self._provided else None

    @property
    def list_price(self) -> Price | None:
        """None for a model that may cost money, when nobody has said how much."""
        if not self.price and (listed := self.listed) and listed.price:
            return Price(**listed.price)
        return self.price or (FREE if self._local else None)

    @property
    def room_to_think(self) -> int:
        """Tokens that are added to an answer's length."""
        return self.thinking_tokens or THINKING_TOKENS * bool(self.listed and self.listed.thinks)

    @property
    def retirement(self) -> str | None:
        """A warning, if its provider no longer serves it or soon will not."""
        ends, cure = self.listed and self.listed.ends, "Its stored answers still replay"
        if ends and ends - NOTICE <= date.today():
            when = "was retired" if ends <= date.today() else "will be retired"
            return f"'{self.name}' {when} on {ends}, by LiteLLM's table. {cure}"
        own_name = self.api_base and "/" in self.name
        if self._provided and not (self.listed or own_name) and self.provider in KEY_VARIABLES:
            return f"'{self.name}' is not in LiteLLM's table, so it is retired or very new. {cure}"
        return None


def _distinct(models: tuple[ModelConfig, ...]) -> tuple[ModelConfig, ...]:
    names = [model.short_name.lower() for model in models]
    for at, name in enumerate(names):
        if name in names[:at]:
            raise KeyFaultError(at, message=f"two models are called '{name}'; give one a `label`")
    return models


Models = Annotated[
    tuple[ModelConfig, ...],
    OneOrMore,
    AfterValidator(_distinct),
    Field(min_length=1, max_length=100),
]


class Asking(Settings):
    """How an experiment asks. None of it can change an answer, so none of it reruns a stage.

    Attributes:
        offline: Whether a missing answer stops the run, so that no model is asked.
        budget_usd: The run stops once the answers that this experiment has used cost this much,
            over all its jobs and reruns. Calls in flight may overshoot it.
        relay: Whether jobs leave their questions for the submitting host to ask, as on nodes with
            no network.
        concurrency: Calls in flight, for each job.
        retries: After a rate limit, a server error, a time-out or a dropped connection. Retry-After
            is honoured for up to 15 minutes.
        timeout_seconds: For one whole answer, however slowly it arrives.
        max_unusable: A stage fails if more than this share of its answers are unusable.
        mixed_models: Whether a stage may use answers that the server says came from different
            models.
    """

    offline: bool = False
    budget_usd: float | None = Field(None, gt=0)
    relay: bool = False
    concurrency: int = Field(4, ge=1, le=256)
    retries: int = Field(5, ge=0, le=100)
    timeout_seconds: float = Field(120, gt=0)
    max_unusable: float = Field(0.5, ge=0, le=1)
    mixed_models: bool = False


def refusal(model: ModelConfig, asking: Asking) -> tuple[str, str] | None:
    """Why an experiment may not use this model, after the key that is at fault."""
    if model.id.startswith(EMBEDDED) and not model.revision:
        return "model", (
            f"'{model.name}' needs a `revision`, or its answers could change unseen; "
            f"`guiderail fetch --model {model.id}` prints the newest"
        )
    if asking.offline:
        return None
    if model.list_price is None:
        return "model", (
            f"'{model.name}' has no price in LiteLLM's table; give it `price: {{input: X, output: "
            f"Y}}` in US dollars a million tokens (0 if free), or write {EMBEDDED}{model.name} to "
            "run it in the job"
        )
    if model.list_price != FREE and asking.budget_usd is None:
        return "budget_usd", f"is missing; '{model.name}' costs money, so set a limit in US dollars"
    return None
