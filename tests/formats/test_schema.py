import pytest

from reach_flow.core.errors import StepError
from reach_flow.formats.schema import Schema, schema_fault

ROWS = {
    "$defs": {"row": {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}},
    "properties": {"rows": {"items": {"$ref": "#/$defs/row"}}},
}


def test_a_mismatch_gives_its_path_and_a_short_cause():
    assert schema_fault(ROWS) is None
    schema = Schema(ROWS)
    assert schema.mismatch({"rows": [{"n": 1}]}) is None
    assert schema.mismatch({"rows": [{"n": 1}, {"n": None}]}) == "at rows[1].n: null is not of type 'integer'"
    assert schema.mismatch({"rows": [{"n": "x" * 9000}]}).endswith("x... is not of type 'integer'")


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"properties": {"a": {"type": "int"}}}, "at properties.a.type"),
        ({"pattern": "("}, "at pattern"),
        ({"$schema": 7}, "at $schema"),
        ({"items": {"$ref": "#/$defs/row"}}, '"#/$defs/row" is not in this schema'),
        ([], "not a list"),
    ],
)
def test_an_invalid_schema_is_explained(schema, said):
    assert said in schema_fault(schema)


def test_a_schema_is_read_by_the_draft_that_it_names():
    old = {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}
    assert schema_fault(old) is None
    assert Schema(old).mismatch([1]).startswith("at [0]")


def test_a_reference_is_never_fetched(server):
    schema = {"$ref": f"{server.url}/row.json"}
    assert "nothing is fetched" in schema_fault(schema)
    with pytest.raises(StepError, match="nothing is fetched"):
        Schema(schema).mismatch(1)
    assert server.requests == []


def test_a_circular_schema_is_a_mismatch_not_a_crash():
    assert "circle" in Schema({"$ref": "#"}).mismatch(1)
