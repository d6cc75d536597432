import pytest

from callmend.turn.request.schemas import portable

TEXT, NULL = {"type": "string"}, {"type": "null"}
ANY = {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean", "null", "array", "object")]}


def holding(**properties):
    return {"type": "object", "properties": properties, "required": []}


@pytest.mark.parametrize(
    ("schema", "with_unions", "without"),
    [
        (TEXT | {"pattern": "a+", "maxLength": 9000, "format": "uri"}, TEXT, TEXT),
        ({"type": ["null", "string"]}, {"anyOf": [NULL, TEXT]}, TEXT),
        (TEXT | {"nullable": True}, {"anyOf": [TEXT, NULL]}, TEXT),
        (
            {"oneOf": [TEXT, NULL], "description": "D"},
            {"anyOf": [TEXT, NULL], "description": "D"},
            TEXT | {"description": "D"},
        ),
        ({"const": "a"}, {"enum": ["a"]}, TEXT | {"enum": ["a"]}),
        ({"type": "array", "uniqueItems": True}, {"type": "array", "items": ANY}, {"type": "array", "items": TEXT}),
        ({"allOf": [holding(a=TEXT), holding(b=TEXT)]}, holding(b=TEXT, a=TEXT), holding(b=TEXT, a=TEXT)),
        (holding(a=TEXT) | {"anyOf": [{"required": ["a"]}]}, {"anyOf": [holding(a=TEXT) | {"required": ["a"]}]}, None),
        (holding(pattern=TEXT) | {"required": ["gone"]}, holding(pattern=TEXT), holding(pattern=TEXT)),
        ({"$ref": "https://example.test/a"}, ANY, TEXT),
        (True, ANY, TEXT),
        ({"description": "D"}, ANY | {"description": "D"}, TEXT | {"description": "D"}),
    ],
)
def test_a_schema_is_cut_down(schema, with_unions, without):
    assert portable(schema) == with_unions
    assert portable(schema, unions=False) == (without or with_unions["anyOf"][0])


def test_references_are_written_out_and_a_recursion_ends():
    node = {"$ref": "#/$defs/Node"}
    schema = holding(a=node, b=node) | {"$defs": {"Node": holding(next=node)}}
    assert portable(schema) == holding(a=holding(next={"type": "object"}), b=holding(next={"type": "object"}))


def test_references_that_multiply_stay_small():
    levels = {f"L{n}": holding(a={"$ref": f"#/$defs/L{n + 1}"}, b={"$ref": f"#/$defs/L{n + 1}"}) for n in range(40)}
    assert len(str(portable({"$ref": "#/$defs/L0", "$defs": levels}))) < 30_000
