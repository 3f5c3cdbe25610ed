"""Where each operator will run under PyTorch/XLA, from the exported graph and the list of lowerings alone."""

from opmap.compilers.xla import ADDING_A_LOWERING, HOST_NAME, ON_XLA, some
from opmap.compilers.xla.conditions import depends_on_values, refusal
from opmap.compilers.xla.dispatch import Dispatcher, Route, facts
from opmap.compilers.xla.lowerings import Lowerings, read_lowerings
from opmap.errors import OpmapError
from opmap.graph import ON_HOST, Graph, Node
from opmap.inputs import Input
from opmap.mapping import Mapping, Match, Traits

_PREDICTED = (
    "Every placement is predicted, not measured: a lowering can still refuse some arguments. "
    "`opmap compile MODEL --target xla --print-operators-offloading` measures."
)


def predict(graph: Graph, given: Input) -> Mapping:
    lowerings = read_lowerings(given)
    if graph.is_partitioned:
        raise OpmapError(f"{graph.origin}: this is an ExecuTorch edge program; give the one from torch.export.save")
    dispatcher = Dispatcher(lowerings)
    mapping = Mapping(graph, Graph(graph.format, given.name), traits=Traits(host=HOST_NAME))
    mapping.record.notes.append(_PREDICTED)
    unknown: dict[str, None] = {}
    lacking = False
    for node in graph.operators:
        name = node.op.removeprefix("aten.").removesuffix(".default")
        route = dispatcher.route(name, _traits(node))
        refused = {inner: cause for inner in route.lowered if (cause := refusal(inner, node))}
        if route.fallbacks or refused:
            way = f", decomposed into {some([*route.fallbacks, *refused])}" if route.decomposed else ""
            mapping.matches[node] = Match("predicted", (ON_HOST,), note=f"CPU fallback{way}")
            causes = [f"the lowering of {inner} falls back for {cause}" for inner, cause in refused.items()]
            mapping.record.hints[node] = "; ".join([*_advice(name, route, lowerings), *causes])
            lacking |= bool(route.fallbacks)
        elif route.unknown:
            unknown[node.op] = None
        else:
            mapping.matches[node] = Match("predicted", (ON_XLA,), note=_kind(name, route, lowerings))
    if lacking:
        mapping.record.notes.append(ADDING_A_LOWERING)
    if unknown:
        mapping.record.notes.append(f"opmap does not know how PyTorch {facts().torch} dispatches {some(unknown)}.")
    return mapping


def _traits(node: Node) -> dict[str, str]:
    traits = {name: value.strip("'") for name, value in node.attrs.items()}
    if node.operands and (first := node.operands[0].type):
        traits |= {"#rank": str(len(first.shape or ())), "#dtype": first.dtype, "#tensors": str(len(node.operands))}
        if "dtype" in traits:
            traits["#converts"] = str(traits["dtype"] != first.dtype)
    if "output_size" in traits:
        traits["#global"] = str(set(traits["output_size"].strip("[]").split(", ")) == {"1"})
    return traits


def _kind(name: str, route: Route, lowerings: Lowerings) -> str:
    if not route.decomposed:
        (lowered,) = route.lowered
        return lowerings.describe(lowered) + ("" if lowered == name else f", as {lowered}")
    parts = [f"{inner} (symint)" if inner in lowerings.symint else inner for inner in route.lowered]
    risk = f"; for some arguments it calls {some(route.sometimes)}, which falls back" if route.sometimes else ""
    return (f"decomposed into {some(parts)}" if parts else "decomposed, and calls no kernel") + risk


def _advice(name: str, route: Route, lowerings: Lowerings) -> list[str]:
    """What adding a lowering takes."""
    advice = []
    if route.fallbacks and route.decomposed and name in lowerings:
        advice.append(f"{name} is listed, but PyTorch decomposes it before XLA sees it")
    for inner in route.fallbacks:
        if depends_on_values(inner):
            advice.append(f"{inner} has no lowering, and one would need dynamic shapes: its result depends on values")
        else:
            advice.append(f"{inner} has no lowering: add it under full_codegen or supported, and write its lowering")
    return advice
