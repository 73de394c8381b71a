"""Receipts and finished runs of formats 1 and 2, in today's terms."""

from collections.abc import Mapping
from typing import Any

from guiderail.io.old_keys import RENAMED

CODE = (".py", ".so", ".pyd", ".dll", ".dylib")
UNSET = ("noise", "calibration", "prior", "lambda_decay")  # they were never set in a stage's `keys`


def old_reads(data: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """The digests of code cannot be set beside today's, so it all counts as changed."""
    parts = data.get("recipe", {}), data.get("loaded", {})
    code = {name: old for part in parts for name, old in part.get("code", {}).items()}
    assets = {n: old for n, old in code.items() if not (n.endswith(CODE) or "guiderail/" in n)}
    return {
        "code": {name: old for name, old in code.items() if name.endswith(CODE)},
        "files": assets,
        "packages": {name: old for part in parts for name, old in part.get("packages", {}).items()},
    }


def current_receipt(data: dict[str, Any]) -> dict[str, Any]:
    recipe = data["recipe"] | {
        "settings": _current(data["recipe"]["settings"], data["recipe"]["run"])
    }
    return data | {"recipe": recipe, "reads": old_reads(data)}


def _current(value: Any, run: str, under: str = "") -> Any:
    """Some settings of a stage that `run` performs, with today's keys."""
    if isinstance(value, list):
        return [_current(item, run, under) for item in value]
    ours = run.startswith("guiderail.studies.")
    if not (ours and isinstance(value, dict)) or under.endswith("options"):
        return value
    names = {"pull": "penalty", "rounds": "max_steps" if ".excavation." in run else "iterations"}
    names |= RENAMED if under == "ppo" else {"gae": "gae_lambda"}
    keys: dict[str, Any] = {
        names.get(key) or key: _current(inner, run, key) for key, inner in value.items()
    }
    gone = ["fingerprint", "scrambled"]
    if under == "keys" and "noise" in keys:
        gone += [*UNSET, *(key for key, inner in keys.items() if inner == "")]
    if "shaping" in keys and "advice" in keys:  # the prior's keys stood beside the advice
        own = {"prior": keys.pop("shaping"), "lambda_decay": keys.pop("decay")}
        if (advice := keys["advice"]).get("mechanism", "prior") == "prior":
            advice["keys"] = advice.get("keys", {}) | own
    return {key: inner for key, inner in keys.items() if key not in gone}
