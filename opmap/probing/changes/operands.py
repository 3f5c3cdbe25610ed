"""Changes to an operator's operands: a constant in place of one, its type, its quantisation, or leaving it out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opmap.formats.operation import ElementType, Operand, Operation, Quantisation
from opmap.probing.changes.change import Candidate, Change, Kind

FIXED_SIZES, OTHER_SCALES = "fixed sizes", "other scales and zero points"

_WEIGHT_SPAN = (-0.5, 0.5)
_TYPE = ("type", "scale", "zero_point", "values")  # what a new type replaces


def operand_changes(operation: Operation) -> Iterator[Candidate]:
    for source in (_constants, _types, _quantisations, _values, _omissions):
        yield from ([change] for change in source(operation))


def _change(
    kind: Kind, text: str, operands: Sequence[Operand], parts: Sequence[str], fields: Callable[[Operand], Any]
) -> Change:
    """`fields` gives an operand's new fields, as a dictionary. `parts` names them as subjects."""

    def apply(operation: Operation) -> Operation:
        for operand in operands:
            operation = operation.with_operand(operand.name, **fields(operation.operand(operand.name)))
        return operation

    return Change(kind, _subjects(operands, parts), apply, text)


def _subjects(operands: Sequence[Operand], parts: Sequence[str]) -> frozenset[str]:
    return frozenset(f"{operand.name}.{part}" for operand in operands for part in parts)


def _names(operands: Sequence[Operand]) -> str:
    *first, last = [operand.name for operand in operands]
    return f"{', '.join(first)} and {last}" if first else last


def _constants(operation: Operation) -> Iterator[Change]:
    computed = [each for each in operation.operands if not each.is_constant and not each.is_variable]
    if symbolic := [each for each in computed if each.symbolic]:
        yield _change(Kind.FORM, FIXED_SIZES, symbolic, ["symbols"], lambda _: {"symbolic": frozenset()})
    others = [each for each in computed if each is not operation.data or each.role == "parameter"]
    groups = [[each] for each in others] + [others] * (len(others) > 1)
    fields = {"is_constant": True, "symbolic": frozenset[int]()}
    for group in groups:
        yield _change(Kind.FORM, f"constant {_names(group)}", group, ["constant"], lambda _: fields)


def _types(operation: Operation) -> Iterator[Change]:
    everything = [*operation.operands, *operation.results]
    if shared := [each for each in everything if each.shares_type]:
        for chosen in operation.types:
            retyped = _retyped(operation, chosen)
            if any(_type_of(each) != _type_of(retyped.operand(each.name)) for each in shared):
                text = f"{'quantised ' * chosen.is_quantised}type={chosen.dtype}"
                yield Change(Kind.TYPE, _subjects(shared, _TYPE), partial(_retyped, chosen=chosen), text)
            elif chosen.is_quantised:
                subjects = _subjects(shared, _TYPE[1:])
                yield Change(Kind.OPERAND, subjects, partial(_retyped, chosen=chosen), OTHER_SCALES)
    for operand in everything:
        for dtype, is_quantised in _own_types(operation, operand):
            if (dtype, is_quantised) != _type_of(operand):
                text = f"{'quantised ' * (is_quantised and not operand.quantisation)}{operand.name}.type={dtype}"
                yield _change(
                    Kind.TYPE, text, [operand], _TYPE, partial(_own_type, dtype=dtype, quantised=is_quantised)
                )


def _type_of(operand: Operand) -> tuple[str, bool]:
    return operand.dtype, operand.quantisation is not None


def _own_types(operation: Operation, operand: Operand) -> list[tuple[str, bool]]:
    """The types that an operand may take while the others keep theirs."""
    if operand.role in ("indices", "parameter"):
        return [("int32", False)] if operand.dtype == "int64" and not operand.shares_type else []
    if operand.role == "data":
        if operand.shares_type:
            return []
        if operand.dtype == "bool":  # some operators also take a mask in the type of their data
            return [_type_of(each) for each in operation.operands if each.shares_type][:1]
        return [(each.dtype, each.is_quantised) for each in operation.types]
    dtypes = dict.fromkeys(each.bias if operand.role == "bias" else each.weights for each in operation.types)
    return [(dtype, True) for dtype in dtypes if dtype and operand.quantisation]


def _own_type(operand: Operand, dtype: str, quantised: bool) -> dict[str, Any]:
    quantisation = _quantisation(dtype, operand.span) if quantised else None
    if operand.quantisation and operand.role != "data":  # the scales of weights and bias depend on each other
        zero_point = np.full(operand.quantisation.scale.shape, 128 if dtype == "uint8" else 0)
        quantisation = operand.quantisation._replace(zero_point=zero_point)
    values = None
    if operand.values is not None and operand.role in ("indices", "parameter"):
        values = np.asarray(operand.values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)
    return {"dtype": dtype, "quantisation": quantisation, "values": values}


def _retyped(operation: Operation, chosen: ElementType) -> Operation:
    """The operator as a converter would have written it for this type."""
    for operand in (*operation.operands, *operation.results):
        if not operand.shares_type:
            continue
        dtype, quantisation, values = chosen.dtype, None, None
        if operand.role == "parameter":  # such as the bounds of a clip, which stay real numbers
            dtype = "float32" if chosen.is_quantised else dtype
            values = operand.values.astype(dtype)
        elif chosen.weights and chosen.bias:
            weights = _quantisation(chosen.weights, _WEIGHT_SPAN)
            quantisation = _quantisation(dtype, operand.span)
            if operand.role == "weights":
                dtype, quantisation = chosen.weights, weights
            elif operand.role == "bias":
                scale = _quantisation(dtype, operation.data.span).scale * weights.scale
                dtype, quantisation = chosen.bias, Quantisation(np.asarray(scale), np.array(0))
        operation = operation.with_operand(operand.name, dtype=dtype, quantisation=quantisation, values=values)
    return operation


def _quantisation(dtype: str, span: tuple[float, float]) -> Quantisation:
    """One scale and zero point. By convention, int16 is symmetric."""
    low, high = (-max(map(abs, span)), max(map(abs, span))) if dtype == "int16" else span
    bounds = np.iinfo(dtype)
    scale = (high - low) / 2**bounds.bits
    return Quantisation(np.array(scale, np.float32), np.array(min(bounds.min - round(low / scale), bounds.max)))


def _quantisations(operation: Operation) -> Iterator[Change]:
    found = {each: each.quantisation for each in (*operation.operands, *operation.results) if each.quantisation}

    def per_tensor(operand: Operand) -> dict[str, Any]:
        scale, zero_point, *_ = operand.quantisation or found[operand]
        return {"quantisation": Quantisation(np.array(scale.flat[0]), np.array(zero_point.flat[0]))}

    def symmetric(operand: Operand) -> dict[str, Any]:
        quantisation = operand.quantisation or found[operand]
        return {"quantisation": quantisation._replace(zero_point=np.zeros_like(quantisation.zero_point))}

    if per_axis := [each for each in found if found[each].scale.size > 1]:
        yield _change(Kind.OPERAND, f"one scale for all of {_names(per_axis)}", per_axis, ["scale"], per_tensor)
    for role in ("weights", "data"):
        if shifted := [each for each in found if each.role == role and found[each].zero_point.any()]:
            yield _change(Kind.OPERAND, f"zero point 0 for {_names(shifted)}", shifted, ["zero_point"], symmetric)
    data = [each for each in found if each.role == "data" and each.dtype == operation.data.dtype]
    pairs = {(found[each].scale.tobytes(), found[each].zero_point.astype(int).tobytes()) for each in data}
    if len(pairs) > 1 and not any(each.role == "weights" for each in found):
        text, fields = f"the scale and zero point of {data[0].name} throughout", {"quantisation": found[data[0]]}
        yield _change(Kind.OPERAND, text, data[1:], ["scale", "zero_point"], lambda _: fields)


def _values(operation: Operation) -> Iterator[Change]:
    def positive(operand: Operand) -> dict[str, Any]:
        return {"values": None if operand.values is None else np.asarray(operand.values.clip(0))}

    for operand in operation.operands:
        if operand.values is None or operand.role == "parameter":
            continue
        if operand.role != "indices":
            yield _change(
                Kind.OPERAND, f"small values in {operand.name}", [operand], ["values"], lambda _: {"values": None}
            )
        elif (operand.values < 0).any():
            yield _change(Kind.OPERAND, f"no negative {operand.name}", [operand], ["values"], positive)


def _omissions(operation: Operation) -> Iterator[Change]:
    def without(operation: Operation, name: str) -> Operation:
        inputs = tuple(None if each and each.name == name else each for each in operation.inputs)
        return replace(operation, inputs=inputs)

    for operand in operation.operands:
        if operand.is_optional:
            subjects = _subjects([operand], [*_TYPE, "constant", "presence"])
            yield Change(Kind.OPERAND, subjects, partial(without, name=operand.name), f"no {operand.name}")
    if (extra := operation.results[1:]) and all(each.is_optional for each in extra):
        subjects, text = _subjects(extra, ["presence"]), f"no result {_names(extra)}"
        yield Change(Kind.OPERAND, subjects, lambda each: replace(each, results=each.results[:1]), text)
