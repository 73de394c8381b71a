"""API keys: read from the environment, and kept out of everything that is written."""

import os
import re

from guiderail.errors import GuiderailError
from guiderail.llm.config import FREE, KEY_VARIABLES, ModelConfig

SECRET_VARIABLE = re.compile(r".*_(KEY|TOKEN|SECRET)")
SHORTEST_SECRET = 8  # shorter values are placeholders, and too like ordinary words to hide
# LiteLLM obeys these, and another server's answers would then be stored as the provider's.
REDIRECTS = ("{}_BASE_URL", "{}_API_BASE")
# A provider such as `ollama_chat` obeys the variables of the one that it is a variant of.
VARIANT = re.compile(r"^(text-completion-|custom_|aiohttp_|meta_)|(_chat|_text|_beta)$")
OTHER_NAMES = {"vertex_ai": ("vertexai", "vertex"), "friendliai": ("friendli",)}


def key_variable(model: ModelConfig) -> str | None:
    """None where LiteLLM finds the provider's credentials by itself."""
    return model.key_variable or KEY_VARIABLES.get(model.provider)


def api_key(model: ModelConfig) -> str | None:
    family = VARIANT.sub("", model.provider)
    names = (model.provider, family, *OTHER_NAMES.get(family, ()))
    for redirect in (pattern.format(name.upper()) for name in names for pattern in REDIRECTS):
        if os.environ.get(redirect) and not model.api_base:
            raise GuiderailError(
                f"{redirect} is set, so another server could answer as '{model.name}'; "
                "unset it, or give that address as the model's `api_base`"
            )
    variable = key_variable(model)
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise GuiderailError(f"{variable} holds spaces or unusual characters; set it again")
    if key:
        return key
    if model.api_base and model.list_price in (FREE, None) and not model.key_variable:
        return "none"  # clients insist on a key, though one's own server seldom does
    raise GuiderailError(f"'{model.name}' needs a key; set the environment variable {variable}")


def without_keys(text: str, model: ModelConfig) -> str:
    for variable, value in os.environ.items():
        secret = SECRET_VARIABLE.fullmatch(variable) or variable == model.key_variable
        if secret and len(value.strip()) >= SHORTEST_SECRET:
            text = text.replace(value.strip(), f"[{variable}]")
    return text
