"""The real ONNX Runtime on the CPU: the model that it optimises, and which source nodes each kernel computes.

The truth comes from values, not from names. Both models run on one input with every tensor as an output, and a
kernel's members are the nodes between the tensors that hold the same numbers as its operands and its results.
"""

from collections import Counter


def _session(model, level="ORT_DISABLE_ALL", save=None, sizes=None):
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.optimized_model_filepath = str(save or "")
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"])


def optimise(model, path, level="ORT_ENABLE_ALL", sizes=None):
    """The model that a session saves, as bytes."""
    _session(model, level, path, sizes)
    return path.read_bytes()


def tensors(data, sizes=None):
    """The model's nodes, and every tensor of its main graph on a seeded input. Symbolic sizes are 2 unless given."""
    import numpy as np
    import onnx

    model, rng = onnx.load_model_from_string(data), np.random.default_rng(0)
    names = [name for node in model.graph.node for name in node.output if name]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session, feeds = _session(model.SerializeToString()), {}
    for given in session.get_inputs():
        shape = [size if isinstance(size, int) else (sizes or {}).get(size, 2) for size in given.shape]
        is_integer = "int64" in given.type
        feeds[given.name] = rng.integers(0, 2, shape) if is_integer else rng.standard_normal(shape, "float32")
    return model.graph.node, {**feeds, **dict(zip(names, session.run(names, feeds), strict=True))}


def true_kernels(source, optimised, sizes=None):
    """By the index of each source node that changes the numbers of a floating-point tensor, its kernels' indices.

    Nodes on constants and shapes are left out, as are duplicates, and a kernel's nodes if its tensors are not found.
    """
    (nodes, ours), (kernels, theirs) = tensors(source, sizes), tensors(optimised, sizes)
    numbers = _Numbers()
    before = {name: numbers.find(ours[name], add=True) for name in _data(nodes, ours)}
    after = {name: numbers.find(theirs[name]) for name in _data(kernels, theirs)}
    makers = {}  # by the number of a tensor, the nodes that make it from other numbers
    for index, node in enumerate(nodes):
        for number in {before.get(name) for name in node.output} - {None, *map(before.get, node.input)}:
            makers.setdefault(number, []).append(index)
    truth, kept = {}, set(after.values())
    for position, kernel in enumerate(kernels):
        given = {after[name] for name in kernel.input if name in after}
        pending, members = [after[name] for name in kernel.output if name in after], set()
        ends = given | (makers.keys() - kept) | (makers.keys() & set(pending))
        while pending and None not in given and pending[-1] in ends:
            if (number := pending.pop()) not in given and makers[number][0] not in members:
                members.add(index := makers[number][0])
                pending += [before[name] for name in nodes[index].input if name in before]
        for index in () if pending else members:
            truth.setdefault(index, set()).add(position)
    repeated = {index for same in makers.values() if len(same) > 1 for index in same}
    return {i: found for i, found in truth.items() if i not in repeated and ours[nodes[i].output[0]].dtype.kind == "f"}


def judge(report, truth):
    """A verdict on each node of the truth, by whether it is on the host with just the nodes that share its kernels."""
    operators = [operator for operator in report.operators if operator.function == "main"]
    groups = {i: {p.group for p in operators[i].placements} - {None} for i in truth if operators[i].status != "unknown"}
    verdicts = dict.fromkeys(truth, "unknown")
    for index in groups:
        fellows = [{i for i in groups if i == index or side[i] & side[index]} for side in (truth, groups)]
        verdicts[index] = "right" if operators[index].status == "host" and fellows[0] == fellows[1] else "wrong"
    return Counter(verdicts.values()), [index for index, verdict in verdicts.items() if verdict != "right"]


def _data(nodes, values):
    """The tensors that depend on the numbers in the model's inputs, in order."""
    made = {name for node in nodes for name in node.output}
    found = {name: None for name in values if name not in made}
    for node in nodes:
        if node.op_type not in ("Shape", "Size") and any(name in found for name in node.input):
            found.update(dict.fromkeys(filter(None, node.output)))
    return found


class _Numbers(list):
    """Gives tensors one number if they have the same sums of powers, which no layout or padding with zeros changes."""

    def find(self, tensor, add=False):
        import numpy as np

        values = np.clip(np.nan_to_num(np.asarray(tensor, "float64")), -1e4, 1e4)
        sums = [(np.maximum(sign * values, 0) ** power).sum() for sign in (1, -1) for power in (0.5, 1, 2)]
        close = np.isclose(self, sums, rtol=2e-5, atol=1e-9).all(axis=1).nonzero()[0] if self else ()
        if len(close):
            return int(close[0])
        if add:
            self.append(sums)
            return len(self) - 1
        return None
