"""TFLite models, as a converter wrote them or as a compiler left them."""

from collections.abc import Mapping

from opmap.formats.tflite.reader import Model, Reader
from opmap.graph import Graph, Node
from opmap.inputs import Input

__all__ = ["Model", "Reader", "as_model", "computes_floats", "read", "with_regions"]


def read(given: Input) -> Model:
    return Reader(given, {}).read()


def as_model(graph: Graph) -> Model:
    """A graph that this package has read."""
    assert isinstance(graph, Model)
    return graph


def with_regions(
    source: Model, compiled: Model, targets: Mapping[str, str], reader: type[Reader] = Reader
) -> tuple[Model, Model]:
    """Both models, with a region for each custom operator in `targets`, or that only the compiled one has.

    The source has regions only by a user's mistake, which the matcher then names.
    """
    if source.custom & targets.keys():
        source = reader(source.given, targets).read()
    regions = {
        code: targets.get(code, code) for code in compiled.custom if code in targets or code not in source.custom
    }
    return source, reader(compiled.given, regions).read() if regions else compiled


def computes_floats(operator: Node) -> bool:
    """Whether an operator does arithmetic on floating-point data, or converts it."""
    values = (operator, *operator.operands)
    is_float = any(value.type and "float" in value.type.dtype for value in values if value.kind != "constant")
    return is_float and operator.op not in ("EXPAND_DIMS", "RESHAPE", "SHAPE", "SQUEEZE")
