"""Which layer of the model each call came from. TVM's front ends do not record that, so they are watched."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from .outline import Outliner
from .record import LayerName

Noted = list[tuple[LayerName, Any]]  # in the model's order: a layer, and the expression for a result of it
Note = Callable[[LayerName, Any], None]
_FRONT_ENDS = "tvm.relax.frontend."

_modules = threading.local()  # `paths` of the nn.Module that is being exported, by identity, and the `current` one


def watch_front_ends(note: Note, undo: list[tuple[Any, str, Any]]) -> None:
    """A front end may load later, so it is wrapped when it makes its BlockBuilder. `undo` gets the originals."""
    from tvm.relax import BlockBuilder

    def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
        if owner is not None and hasattr(owner, name) and not any(each[:2] == (owner, name) for each in undo):
            plain = getattr(owner, name)
            undo.append((owner, name, plain))
            setattr(owner, name, wraps(plain)(lambda *given, **named: around(note, plain, *given, **named)))

    def make_builder(note: Note, plain: Any, *given: Any, **named: Any) -> None:
        for module, owner, name, around in _WRAPPED:
            wrap(getattr(sys.modules.get(_FRONT_ENDS + module), owner, None), name, around)
        plain(*given, **named)

    wrap(BlockBuilder, "__init__", make_builder)


def _convert_onnx(note: Note, plain: Any, importer: Any, op: str, inputs: Any, attrs: Any, *rest: Any) -> Any:
    layer = LayerName(attrs.get("tvm_custom", {}).get("name", ""), ())
    note(layer, result := plain(importer, op, inputs, attrs, *rest))
    return result


def _define_tflite(note: Note, plain: Any, table: Any, name: str, expr: Any, *rest: Any, **named: Any) -> Any:
    note(LayerName(name, ()), expr)
    return plain(table, name, expr, *rest, **named)


def _finish_torch(note: Note, plain: Any, importer: Any, node: Any, *rest: Any) -> Any:
    """The importer reads the arguments of the graph's output last, when `env` has the result of every node."""
    if getattr(node, "op", None) == "output":
        for each, result in importer.env.items():
            stack = [*getattr(each, "meta", {}).get("nn_module_stack", {}).values()]
            module = str(stack[-1][0]) if stack and isinstance(stack[-1], tuple) else ""
            note(LayerName(str(getattr(each, "name", "")), tuple(filter(None, module.split(".")))), result)
    return plain(importer, node, *rest)


def _export_module(note: Note, plain: Any, exporter: Any, spec: Any, *rest: Any) -> Any:
    _modules.paths, _modules.current = dict(_submodules(spec.module)), ()
    return plain(exporter, spec, *rest)


def _submodules(root: Any) -> Iterator[tuple[int, tuple[str, ...]]]:
    kind, seen = sys.modules[_FRONT_ENDS + "nn.core"].Module, set()
    pending: list[tuple[Any, tuple[str, ...]]] = [(root, ())]
    for item, path in pending:  # grows
        if isinstance(item, kind) and id(item) not in seen:
            seen.add(id(item))
            yield id(item), path
            members = vars(item).get("modules", vars(item))  # a ModuleList or a ModuleDict has `modules`
            named = members.items() if isinstance(members, dict) else enumerate(members)
            pending += [(member, (*path, str(name))) for name, member in named]


def _call_module(note: Note, plain: Any, module: Any, *given: Any, **named: Any) -> Any:
    outer = getattr(_modules, "current", ())
    note(LayerName(".".join(outer), outer), [*given, *named.values()])
    path = _modules.current = getattr(_modules, "paths", {}).get(id(module), outer)
    try:
        note(LayerName(".".join(path), path), result := plain(module, *given, **named))
        return result
    finally:
        _modules.current = outer


_WRAPPED = (
    ("onnx.onnx_frontend", "ONNXGraphImporter", "_convert_operator", _convert_onnx),
    ("tflite.tflite_frontend", "ExprTable", "set_expr", _define_tflite),
    ("torch.base_fx_graph_translator", "BaseFXGraphImporter", "retrieve_args", _finish_torch),
    ("nn.exporter", "Exporter", "build", _export_module),
    ("nn.core", "Module", "__call__", _call_module),
)


def find_layers(noted: Noted, source: Outliner) -> dict[int, LayerName]:
    """By index into the outline. A layer is its result's call and what leads up to it from earlier layers."""
    values = source.outline.values
    indices = {**source.held, **{hash(call): [index] for index, call in source.calls.items()}}
    layers: dict[int, LayerName] = {}
    for layer, result in noted:
        pending = [index for key in _keys(result) for index in indices.get(key, ())]
        while pending:
            if (index := pending.pop()) not in layers:
                layers[index] = layer
                pending += values[index].operands
    return layers


def _keys(result: Any) -> list[int]:
    """The identities of the expressions in a result, which may be an nn.Tensor or a tuple of either kind."""
    if isinstance(result, (list, tuple)) or type(result).__name__ == "Tuple":
        return [key for part in getattr(result, "fields", result) for key in _keys(part)]
    result = getattr(result, "_expr", result)
    return [hash(getattr(result, "tuple_value", result))] if type(result).__module__.startswith("tvm") else []
