"""`opmap compile` for XLA: run the program node by node, and read the fallback counters after each."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from opmap.compilers.exported import load_program, read_source, refuse_options
from opmap.compilers.xla import ADDING_A_LOWERING, HOST_NAME, ON_XLA, some
from opmap.errors import BuildError, OpmapError
from opmap.formats.pt2.inlining import is_block, is_control
from opmap.graph import ON_HOST, Graph, Node
from opmap.mapping import Mapping, Match, Refusal, Traits
from opmap.running.job import Job

# Counters for moving data, which say nothing of the operator.
_TRANSFERS = {"_copy_from", "_copy_from_and_resize", "_propagate_xla_data", "_to_copy", "_to_cpu", "empty_symint"}


def build(job: Job) -> None:
    refuse_options(job, "; choose the device with PJRT_DEVICE")
    graph = read_source(job)
    program = load_program(job)
    if program.example_inputs is None:
        raise OpmapError(f"{job.model_name}: was saved without its example inputs, which running it needs")

    import torch_xla
    from torch.utils._pytree import tree_leaves

    run = _Run()
    try:
        results = run.graph(
            program.graph_module, *run.moved(program._graph_module_flat_inputs(*program.example_inputs))
        )
    finally:
        if run.counters:
            job.publish(_mapping(graph, program.graph_module, run.counters, torch_xla.runtime.device_type()))
    tensors = [result for result in tree_leaves(results) if hasattr(result, "device") and result.device.type == "xla"]
    job.artifact.write_text(torch_xla._XLAC._get_xla_tensors_hlo(tensors) if tensors else "", "utf-8")
    torch_xla.sync(wait=True)
    if any(name.startswith("aten::") for names in run.counters.values() for name in names):
        job.warn(f"fallbacks cut the program into pieces; {job.artifact_name} holds what follows the last of them")


class _Run:
    """Lazy execution, as when the model's own code runs on the device."""

    def __init__(self) -> None:
        import torch
        import torch_xla
        from torch_xla.debug import metrics

        self.torch, self.metrics, self.device = torch, metrics, torch_xla.device()
        self.counters: dict[Any, list[str]] = {}  # by node

    def moved(self, values: Any, device: Any = None) -> Any:
        device = device or self.device
        return self.torch.utils._pytree.tree_map_only(
            self.torch.Tensor, lambda value: value.detach().to(device), values
        )

    def graph(self, module: Any, *inputs: Any) -> Any:
        interpreter = self.torch.fx.Interpreter(module)
        interpreter.extra_traceback = False
        interpreter.run_node = partial(self._node, interpreter, interpreter.run_node)
        return interpreter.run(*inputs, enable_io_processing=False)

    def _node(self, interpreter: Any, plain: Any, node: Any) -> Any:
        if node.op != "call_function":
            return self.moved(plain(node)) if node.op == "get_attr" else plain(node)
        given = interpreter.fetch_args_kwargs_from_env(node)
        # Export records the device that the model was traced on.
        arguments, keywords = self.torch.utils._pytree.tree_map_only(self.torch.device, lambda _: self.device, given)
        name, bodies = _name(node.target), [each for each in arguments if isinstance(each, self.torch.fx.GraphModule)]
        if name.startswith("aten._assert_tensor_metadata"):
            return None
        if bodies and is_block(name):
            operands = arguments[arguments.index(bodies[0]) + 1 :]
            return self.graph(bodies[0], *[each for each in operands if not isinstance(each, str)])
        if name == "cond":
            taken, other = bodies if arguments[0] else bodies[::-1]
            with contextlib.suppress(BuildError):  # these operands may not suit it
                self.graph(other, *arguments[3])
            return self.graph(taken, *arguments[3])
        if bodies:  # a loop, whose body stays unmeasured
            return self.moved(node.target(*self.moved(given[0], "cpu"), **given[1]))
        self.metrics.clear_counters()
        try:
            result = node.target(*arguments, **keywords)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise BuildError(f"PyTorch/XLA cannot run {node.name} ({name}): {cause}") from error
        self.counters[node] = sorted(self.metrics.counter_names())
        return result


def _name(target: Any) -> str:
    return str(target if hasattr(target, "_schema") else getattr(target, "__name__", target))


def _calls(module: Any) -> Iterator[Any]:
    """The loaded program's calls, in the order of the reader's operators."""
    for node in module.graph.nodes:
        if node.op == "call_function":
            yield node
            if is_block(_name(node.target)) or is_control(_name(node.target)):
                for operand in node.all_input_nodes:
                    if operand.op == "get_attr" and hasattr(body := getattr(module, operand.target), "graph"):
                        yield from _calls(body)


def _mapping(graph: Graph, module: Any, counters: dict[Any, list[str]], device: str) -> Mapping:
    mapping = Mapping(graph, Graph(graph.format, "XLA"), traits=Traits(host=HOST_NAME))
    mapping.record.notes.append(f"Measured with PJRT_DEVICE={device}, on the program's example inputs.")
    calls = _calls(module)
    for node in graph.operators:
        # Loading renames some nodes, but keeps their order. A wrapper such as with_effects has its operator first.
        call = next((call for call in calls if node.op in map(_name, (call.target, *call.args[:2]))), None)
        if call in counters:
            _record(mapping, node, counters[call])
    if len(mapping.matches) < len(graph.operators):
        mapping.record.notes.append("Operators in the body of a loop, or after one that failed, are not measured.")
    return mapping


def _record(mapping: Mapping, node: Node, counters: list[str]) -> None:
    lowered = [name[5:] for name in counters if name.startswith("xla::") and name[5:] not in _TRANSFERS]
    fallbacks = [name for name in counters if name.startswith("aten::")]
    if not fallbacks:
        mapping.matches[node] = Match("tracked", (ON_XLA,), note=f"lowered as {some(lowered)}" if lowered else None)
        return
    refused = [name for name in fallbacks if name[6:].partition(".")[0] in (*lowered, "_local_scalar_dense")]
    note = "CPU fallback" + (", although it has a lowering" if refused == fallbacks else "")
    mapping.matches[node] = Match("tracked", (ON_HOST,), note=note)
    text = f"raised the fallback counter{'s' * (len(fallbacks) > 1)} {some(fallbacks)}"
    mapping.record.reasons[node] = Refusal(text, "other" if refused == fallbacks else "no kernel")
    if refused != fallbacks and ADDING_A_LOWERING not in mapping.record.notes:
        mapping.record.notes.append(ADDING_A_LOWERING)
