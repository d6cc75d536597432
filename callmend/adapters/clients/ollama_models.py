"""Ollama's descriptions of models: made up from an OpenAI model list, or told that tools work."""

import hashlib
from datetime import UTC, datetime

from callmend.adapters.wire.jsontext import Json, dig, dumps, objects

VERSION = {"version": "0.24.0"}  # the release whose API we imitate; clients compare it with a minimum
_FAMILY = "callmend"
_DETAILS = {"format": "", "family": _FAMILY, "families": [_FAMILY], "parameter_size": "", "quantization_level": ""}


def tags(listing: Json) -> Json:
    return {"models": [_tag(model) for model in objects(dig(listing, "data"))]}


def show(listing: Json, name: str, context: int | None) -> Json | None:
    """Describe a model as `/api/show` would. An engine with a single model answers to any name."""
    models = objects(dig(listing, "data"))
    spellings = (name, name.removesuffix(":latest"))
    matches = [model for model in models if len(models) == 1 or model.get("id") in spellings]
    if not matches:
        return None
    context = context or matches[0].get("max_model_len")
    model_info: Json = {"general.architecture": _FAMILY}
    if context:
        model_info[f"{_FAMILY}.context_length"] = context
    return {
        "modelfile": "",
        "template": "",
        "details": _DETAILS,
        "model_info": model_info,
        "capabilities": ["completion", "tools"],
        "modified_at": _tag(matches[0])["modified_at"],
    }


def with_tools_capability(description: Json) -> Json:
    """Add `tools` to a model's capabilities. Clients offer none without it, though we can put them in its prompt."""
    capabilities = description.get("capabilities")
    if isinstance(capabilities, list) and "completion" in capabilities and "tools" not in capabilities:
        return description | {"capabilities": [*capabilities, "tools"]}
    return description


def _tag(model: Json) -> Json:
    created = model.get("created")
    return {
        "name": model.get("id"),
        "model": model.get("id"),
        "modified_at": datetime.fromtimestamp(created if isinstance(created, int) else 0, UTC).isoformat(),
        "size": dig(model, "meta", "size") or 0,
        "digest": hashlib.sha256(dumps(model.get("id"))).hexdigest(),
        "details": _DETAILS,
    }
