"""Our tables of TFLite's schema against LiteRT's own, since the tests' writer shares them with the reader."""

import re
from importlib import import_module
from struct import calcsize

import pytest

from opmap.formats.tflite import schema

pytestmark = pytest.mark.litert

GENERATED = "ai_edge_litert.schema_py_generated"
BUILDERS = {"b": "Int8", "i": "Int32", "I": "Uint32", "q": "Int64", "f": "Float32"}


def enumeration(name):
    members = vars(getattr(import_module(GENERATED), name))
    return {number: word for word, number in members.items() if not word.startswith("_")}


class Spy:
    """Stands in for a flatbuffers Builder, and returns what it is asked to write."""

    def StartVector(self, size, length, alignment):
        return size

    def __getattr__(self, method):
        return lambda slot, _, default: setattr(self, "call", (method[len("Prepend") : -len("Slot")], slot, default))


def test_operators_and_types_have_their_codes():
    for ours, name in ((schema.OPERATORS, "BuiltinOperator"), (schema.DTYPES, "TensorType")):
        assert [word.upper() for word in ours] == list(enumeration(name).values())


@pytest.mark.parametrize("union", ["BuiltinOptions", "BuiltinOptions2"])
def test_every_option_has_its_name_slot_type_and_default(union):
    module = import_module(GENERATED)
    for tag, table in list(enumeration(union).items())[1:]:
        fields, theirs = schema.fields(tag, union.endswith("2")), {}
        for name in [name for name in dir(module) if name.startswith(f"{table}Add")]:
            getattr(module, name)(spy := Spy(), 0)
            theirs[re.sub("(?<=.)(?=[A-Z])", "_", name.removeprefix(f"{table}Add")).lower()] = spy.call
        assert {field.name: (builder(field), field.slot, field.default) for field in fields} == theirs, table
        for field in [field for field in fields if field.code[0] == "["]:
            start = getattr(module, f"{table}Start{field.name.title().replace('_', '')}Vector")
            assert start(Spy(), 0) == calcsize(f"<{field.code[1]}"), field.name


def builder(field):
    if field.words:
        return "Bool" if field.words == ["false", "true"] else "Int8"
    return BUILDERS.get(field.code, "UOffsetTRelative")
