"""What LiteLLM's table says of a hosted model. The file is read, since the import takes seconds."""

import json
from datetime import date
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

TABLE = "model_prices_and_context_window_backup.json"


class Listing(NamedTuple):
    price: dict[str, float] | None  # US dollars for a million tokens of `input`, and of `output`
    context_tokens: int | None
    ends: date | None
    thinks: bool


@cache
def _table() -> dict[str, Any]:
    spec = find_spec("litellm")
    assert spec
    assert spec.origin
    return dict(json.loads(Path(spec.origin).with_name(TABLE).read_bytes()))


def listing(id: str) -> Listing | None:
    provider, _, name = id.partition("/")
    entry = _table().get(id) or _table().get(name)
    if not entry or (id not in _table() and entry.get("litellm_provider") != provider):
        return None
    costs = {side: entry.get(f"{side}_cost_per_token") for side in ("input", "output")}
    ends = entry.get("deprecation_date")
    return Listing(
        price=None if None in costs.values() else {k: round(1e6 * v, 9) for k, v in costs.items()},
        context_tokens=entry.get("max_input_tokens"),
        ends=date.fromisoformat(ends) if ends else None,
        thinks=bool(entry.get("supports_reasoning")),
    )
