"""How config's keys differ from an earlier release's. Only `guiderail upgrade` acts on it."""

from collections.abc import Container

# Under `ppo`. Elsewhere `rounds` is `iterations` in Hanabi, and `max_steps` in excavation.
RENAMED = {"worlds": "num_envs", "steps": "num_steps", "gae": "gae_lambda", "rounds": "iterations"}
REMOVED = "scramble"
NOVELTY_ARM = "novelty: {guide: none, novelty: 1}"
# By study, the keys that have become required, with what they were taken to be.
ADDED = {
    "gymnasium": {"calibration": "0", "guides_alone": "false"},
    "wildfire": {"ask_ahead": "false"},
}


def old_key_fault(key: str, known: Container[str]) -> str | None:
    """The message for a key that is not among the `known` ones, if a release had it."""
    if key == REMOVED:
        return "is no longer a key; delete it, as `guiderail upgrade` does in a project"
    new = "max_steps" if key == "rounds" and "max_steps" in known else RENAMED.get(key)
    return f"is now `{new}`; `guiderail upgrade` renames it in a project" if new in known else None


def missing_key_hint(key: object) -> str:
    is_new = any(key in keys for keys in ADDED.values())
    return "; `guiderail upgrade` adds it to an older project" if is_new else ""
