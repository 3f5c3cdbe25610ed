"""Reading TVMScript: what it can hold, how people save it, and what is wrong with it."""

import gzip
import random
import re

import pytest

import opmap
from opmap.formats.relax import read
from opmap.graph import TensorType
from opmap.inputs import Input
from tests.benchmarks.relax import pair
from tests.relax.scripts import call_tir, function, module, primfunc
from tests.support import EXAMPLES

SOURCE, REGIONS = (data.decode() for data in pair("regions", 10))
KERNELS = pair("chain", 10)[1].decode()


def graph(text, role="partitioned"):
    return read(Input("model.py", text.encode(), role=role))


def test_each_call_site_of_a_composite_is_a_group_of_its_own():
    composite = function("y: $ = R.nn.relu(x)\nreturn y", "act", attrs='"Composite": "npu.relu"')
    first, second = graph(module(composite, function("a = cls.act(x)\nb = cls.act(a)\nreturn b"))).operators
    assert second.operands == [first]
    assert (first.placement.target, first.placement.region, first.placement.composite) == ("npu", None, "npu.relu")
    assert first.placement.group != second.placement.group


def test_tuples_are_flattened_and_branches_joined():
    body = """
        parts: R.Tuple($, $) = R.split(x, indices_or_sections=2, axis=1)
        both = parts[1], x
        if c:
            y: $ = R.concat(both, axis=1)
        else:
            y: $ = R.exp(parts[0])
        return y
    """
    read = graph(module(function(body, parameters="x c")))
    split, concat, exp = read.operators
    assert [(node.kind, node.op) for node in concat.operands] == [("projection", "1"), ("input", "x")]
    assert exp.operands[0].operands == [split]
    assert read.outputs["main"][0].operands[1:] == [concat, exp]


@pytest.mark.parametrize(
    ("before", "size", "inside"), [("", '"n"', "n = T.int64()"), ('n = TypeVar("n")\n', "n", 'm = TypeVar("m")')]
)
def test_symbolic_sizes_of_each_release(before, size, inside):
    body = f'{inside}\ny: R.Tensor((n, 8), dtype="float32") = R.reshape(x, R.shape([n, 8]))\nreturn y'
    read = graph(before + module(function(body)).replace("(1, 8, 4, 4)", f"({size}, 8)"))
    assert [node.type for node in read.nodes] == [TensorType("float32", (None, 8))] * 2


@pytest.mark.parametrize("keyword", ["out_ty", "out_sinfo"])
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("fused_relax_matmul_relax_add1_cublas", "cublas"),
        ("fused_relax_nn_max_pool2d_example_npu", "example_npu"),
        ("fused_relax_permute_dims2_tensorrt", "tensorrt"),
    ],
)
def test_an_external_call_names_its_back_end(keyword, name, target):
    *_, call = graph(module(function(f'y = R.call_dps_packed("{name}", (x,), {keyword}=$)\nreturn y')))
    assert (call.kind, call.placement.target, call.placement.region) == ("opaque", target, name)
    assert call.type == TensorType("float32", (1, 8, 4, 4))


def test_a_kernel_in_the_source_is_an_operator():
    text = module(primfunc("custom"), function(call_tir("y", "custom", "x") + "\nreturn y"))
    assert [(node.id, node.op) for node in graph(text, "source").operators] == [("y", "relax.call_tir")]
    assert not graph(text).operators


def test_the_script_is_never_run(tmp_path):
    witness = tmp_path / "witness"
    code = f"open({str(witness)!r}, 'w')"
    assert len(graph(f"{code}\n" + module(function(f"y: $ = R.exp(x, note={code})\nreturn y"))).operators) == 1
    assert not witness.exists()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace("R.", "\x1b[35mR\x1b[0m."),
        lambda text: f"Importing model.onnx\n{text}Done in 3 s\n",
        lambda text: re.sub(r"(?m)^", "2026-01-05T10:00:00Z ", text),
        lambda text: "".join(f"#7 {9.9 + n / 100:.2f} {line}" for n, line in enumerate(text.splitlines(True))),
        lambda text: text.replace(", strides", ",  # wrapped (by hand\n                strides"),
        lambda text: f'metadata = tvm.ir.load_json("""{{\n  "nodes": []\n}}""")\n{text}',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(save):
    assert opmap.report(SOURCE, save(REGIONS)).operators == opmap.report(SOURCE, REGIONS).operators


def test_a_capture_of_two_modules_needs_a_choice():
    capture = f"before:\n{SOURCE}after:\n{REGIONS}"
    with pytest.raises(opmap.OpmapError, match=r"(?s)holds 2 modules.*--source-module.*2 regions"):
        opmap.report(capture, capture)
    assert opmap.report(capture, capture, source_module=1, partitioned_module=2) == opmap.report(SOURCE, REGIONS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import tvm\nprint(tvm.__version__)\n", "bad.py: holds no graph"),
        ((EXAMPLES / "doorbell-v1" / "partitioned.relay").read_text(), "source.py is Relax, but bad.py is Relay"),
        (REGIONS[:-40], r"bad.py:\d+:\d+: .*truncated"),
        (module(function("y: $ = R.exp(x x)\nreturn y")), "bad.py:5:9: this statement is no TVMScript"),
        (module(function("y: $ = R.exp(z)\nreturn y")), "bad.py:5:9: z is not defined"),
    ],
    ids=["python", "relay", "truncated", "syntax", "undefined"],
)
def test_bad_input_is_named(cli, tmp_path, text, message):
    (tmp_path / "source.py").write_text(SOURCE)
    (tmp_path / "bad.py").write_text(text)
    assert re.search(message, cli("report", "source.py", "bad.py", status=2).stderr)


@pytest.mark.parametrize("text", [REGIONS, KERNELS], ids=["regions", "kernels"])
def test_a_dump_cut_anywhere_is_refused(text):
    for end in range(40, len(text) - 2, 13):
        with pytest.raises(opmap.OpmapError):
            opmap.report(SOURCE, text[:end].encode())


def test_deep_nesting_is_refused():
    with pytest.raises(opmap.OpmapError, match=r"model\.py"):
        graph(module(function(f"y: $ = {'R.exp(' * 5000}x{')' * 5000}\nreturn y")))


def mutate(text, choose):
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(choose.randint(1, 3)):
        at = choose.randrange(len(tokens))
        tokens[at : at + choose.choice([0, 1, 1, 5])] = choose.choices(tokens, k=choose.randint(0, 2))
    return "".join(tokens).encode()


def test_a_mutated_dump_gives_a_report_or_an_error():
    choose, outcomes = random.Random(0), set()
    pairs = [[data.decode() for data in pair(shape, 10)] for shape in ("regions", "rewrites", "fanout")]
    for _ in range(600):
        texts = list(choose.choice(pairs))
        side = choose.randrange(2)
        texts[side] = mutate(texts[side], choose)
        try:
            outcomes.add(type(opmap.report(*texts)).__name__)
        except opmap.OpmapError:
            outcomes.add("error")
    assert outcomes == {"Report", "error"}


def test_a_function_alone_must_not_call_a_missing_one():
    with pytest.raises(opmap.OpmapError, match="fused_relax_exp_npu is called, but not defined"):
        graph(function("y: $ = fused_relax_exp_npu(x)\nreturn y"))


def test_the_module_may_have_any_alias():
    callee = function("y: $ = R.exp(x)\nreturn y", "inner")
    assert len(graph(module(callee, function("mod = Module\ny: $ = mod.inner(x)\nreturn y"))).operators) == 1


def test_large_weights_are_passed_over():
    weights = f'      \\"data\\": \\"P6G0lvBAXt0{"A" * 2**22}\\"\n' * 3
    heavy = f'metadata = tvm.ir.load_json("""{{\n{weights}}}""")\n{REGIONS}'
    assert opmap.report(SOURCE, heavy) == opmap.report(SOURCE, REGIONS)
