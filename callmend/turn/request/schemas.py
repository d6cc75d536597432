"""JSON schemas, cut down to what every engine compiles. Calls are still checked against the client's own."""

from callmend.adapters.wire.jsontext import Json, dig, objects, without

_KEPT = ("type", "description", "enum")
# llama.cpp refuses a part that has only a description, and takes an empty one for an object.
_ANY_VALUE = {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean", "null", "array", "object")]}
_MOST_REFERENCES = 200  # written out, a few references can stand for a huge schema


def portable(schema: Json, unions: bool = True) -> Json:
    """Keep only types, enums and structure. References are written out, and bounds, patterns and formats go.

    Without `unions`, each part has exactly one type, as some templates need: its first choice that is not null.
    """
    return _Cutter(schema, unions).cut(schema, ())


class _Cutter:
    def __init__(self, root: Json, unions: bool) -> None:
        self._root = root
        self._unions = unions
        self._references = 0

    def cut(self, schema: Json, followed: tuple[str, ...]) -> Json:
        schema, followed = self._whole(schema if isinstance(schema, dict) else {}, followed)
        kept = {key: schema[key] for key in _KEPT if key in schema}
        if "const" in schema:
            kept["enum"] = [schema["const"]]
        if choices := _choices(schema):
            choices = [self.cut(choice, followed) for choice in choices]
            if self._unions:
                return without(kept, "type", "enum") | {"anyOf": choices}
            first_choice = next((choice for choice in choices if choice["type"] != "null"), choices[0])
            return first_choice | without(kept, "type", "enum")
        if isinstance(properties := schema.get("properties"), dict):
            required = schema.get("required") if isinstance(schema.get("required"), list) else []
            kept["type"] = "object"
            kept["properties"] = {name: self.cut(part, followed) for name, part in properties.items()}
            kept["required"] = [name for name in properties if name in required]
        elif kept.get("type") == "array" or "items" in schema:
            kept |= {"type": "array", "items": self.cut(schema.get("items"), followed)}
        if self._unions and kept.get("type") == "object" and schema.get("additionalProperties"):
            kept["additionalProperties"] = True
        if kept.keys() <= {"description"} and self._unions:
            return kept | _ANY_VALUE
        return kept if self._unions else {"type": "string"} | kept

    def _whole(self, schema: Json, followed: tuple[str, ...]) -> tuple[Json, tuple[str, ...]]:
        """Merge the schema with what it refers to, and with its `allOf`. A recursion ends in "any object"."""
        parts = objects(schema.get("allOf"))
        reference = schema.get("$ref")
        if isinstance(reference, str):
            self._references += 1
            is_too_deep = reference in followed or self._references > _MOST_REFERENCES
            target = {"type": "object"} if is_too_deep else dig(self._root, *reference.split("/")[1:])
            parts = objects([target]) + parts
            followed = (*followed, reference)
        whole = without(schema, "$ref", "allOf")
        for part in parts:
            part, followed = self._whole(part, followed)
            whole = _joined(part, whole)
        return whole, followed


def _choices(schema: Json) -> list[Json]:
    """List the branches of a union, each merged with what stands beside it, since llama.cpp reads only one of them."""
    if branches := objects(schema.get("anyOf") or schema.get("oneOf")):
        shared = without(schema, "anyOf", "oneOf", "description")
        return [_joined(shared, branch) for branch in branches]
    kinds = schema.get("type")
    if schema.get("nullable") is True and isinstance(kinds, str):
        kinds = [kinds, "null"]
    shared = without(schema, "nullable", "description")
    kinds = [kind for kind in kinds if isinstance(kind, str)] if isinstance(kinds, list) else []
    return [{"type": kind} if kind == "null" else shared | {"type": kind} for kind in kinds]


def _joined(first: Json, second: Json) -> Json:
    joined = first | second
    if isinstance(first.get("properties"), dict) and isinstance(second.get("properties"), dict):
        joined["properties"] = first["properties"] | second["properties"]
    if isinstance(first.get("required"), list) and isinstance(second.get("required"), list):
        joined["required"] = first["required"] + second["required"]
    return joined
