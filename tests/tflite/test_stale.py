"""A source that was edited after it was compiled never passes in silence."""

import pytest

import opmap
from tests.support import EXAMPLES, pair
from tests.tflite.models import chain

FAMILIES = ("vela", "vela-releases", "neutron", "edgetpu")


def mismatch(report):
    """The message and the operators of the finding, which comes first."""
    if not report.findings or report.findings[0].code != "mismatch":
        return "", []
    assert all(report.operators[index].status == "unknown" for index in report.findings[0].indices)
    return report.findings[0].message, list(report.findings[0].operators)


def pool(stride):
    return "b MAX_POOL_2D", (5, {1: ("i", stride), 2: ("i", stride)})


BUILT = ("a ABS*", pool(4), "c SIN", "y TANH*")


@pytest.mark.parametrize(
    ("edited", "cause", "operators"),
    [
        (BUILT, "", []),
        (("a ABS*", pool(2), "c SIN", "y TANH*"), "stride_w is 2 in the source and 4 in the compiled model", ["1"]),
        (("a ABS*", pool(4), "c ABS*", "y TANH*"), "the compiled model has SIN on the host in its place", ["2"]),
        (
            ("a ABS*", pool(4), "c SIN int16", "y TANH*"),
            "the type of the result is int16 in the source and int8",
            ["2"],
        ),
        (("a ABS*", pool(4), "n ABS*", "c SIN", "y TANH*"), "neither on the host nor in a region", ["2"]),
        (("a ABS*", pool(4), "y TANH*"), "only the compiled model has SIN 2 on the host", []),
        (("a L2_NORMALIZATION", pool(4), "c SIN", "y TANH*"), "no Vela up to 5.2 offloads its kind", ["0"]),
    ],
)
def test_an_edit_is_named(edited, cause, operators):
    message, named = mismatch(opmap.report(chain(*edited), chain(*BUILT, region="ethos-u")))
    assert cause in message
    assert (named, bool(message)) == (operators, bool(cause))


@pytest.mark.parametrize("region", ["ethos-u", "edgetpu-custom-op", "NeutronGraph"])
def test_floating_point_is_never_put_on_an_integer_npu(region):
    source = chain("a DEQUANTIZE float32", "b TANH float32", "y QUANTIZE")
    message, named = mismatch(opmap.report(source, chain("y TANH*", region=region)))
    assert "computes no floating point" in message
    assert "1" in named


def test_the_sines_of_one_resnet_are_not_put_in_the_regions_of_another(corpus):
    report = opmap.report(pair(corpus / "vela/resnet-islands")[0], pair(corpus / "vela/resnet-add-on-cpu")[1])
    assert {op.id for op in report.operators if op.op == "SIN"} <= set(mismatch(report)[1])


def test_no_source_of_the_corpus_passes_with_the_compiled_file_of_another(corpus):
    pairs = [[path.read_bytes() for path in pair(case)] for name in FAMILIES for case in (corpus / name).iterdir()]
    for source in {(EXAMPLES / "gesture.tflite").read_bytes(), *[source for source, _ in pairs]}:
        for index, (own, compiled) in enumerate(pairs):
            try:
                is_noticed = bool(mismatch(opmap.report(source, compiled))[0])
            except opmap.OpmapError as error:
                is_noticed = "are different models" in str(error)
            assert is_noticed == (source != own), (len(source), index)
