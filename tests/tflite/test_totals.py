"""Vela's and the Edge TPU compiler's records, held against their own totals and against the compiled model."""

import re

import pytest

import opmap
from opmap.reports.labels import short_name
from tests.support import pair
from tests.tflite.models import chain
from tests.truth import reasons

STEPS = ("a ABS*", "b SIN", "y ABS")
EDGE_TPU = chain(*STEPS), chain(*STEPS, region="edgetpu-custom-op")
HEADER, MAPPED = "Operator  Count  Status\n\n", "Mapped to Edge TPU\n"
OWN = f"{HEADER}ABS  1  {MAPPED}SIN  1  Operation not supported\nABS  1  More than one subgraph is not supported\n"
FOREIGN = f"{HEADER}ABS  2  {MAPPED}SIN  1  Operation not supported\n"


def edited(corpus, name, pattern, replacement):
    case = corpus / name
    log, changes = re.subn(pattern, replacement, (case / "compiler.log").read_text())
    assert changes
    return opmap.report(*pair(case), logs=[log])


@pytest.mark.parametrize("name", ["vela/resnet-islands", "vela-releases/resnet-islands-vela3"])
def test_non_breaking_spaces_change_nothing(corpus, name):
    assert edited(corpus, name, " ", "\xa0") == edited(corpus, name, " ", " ")


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "warning"),
    [
        ("vela/resnet-islands", r"\(supported operators\) operator", "(unsupported) op", "9 messages of Vela's"),
        ("vela/resnet-islands-vela4", "Unsupported TensorFlow Lite semantics for", "No kernel for", "9 messages"),
        ("vela/resnet-islands", " 25715 ", " 25,715 ", "a row of its table of layers was not understood"),
        ("vela/resnet-islands", "NNG Operator", "Operation", "the header of its table of layers"),
        ("vela/resnet-islands", "Network summary for", "Summary of", "summary of the network was not understood"),
        ("vela/resnet-islands", r"(SRAM used +)144.00 KiB", r"\g<1>0.14 MiB", "Total SRAM used 0.14 MiB"),
        ("vela-releases/resnet-islands-vela3", "Total cycles", "All cycles", "cycles in Vela's summary were not"),
        ("vela-releases/resnet-islands-vela3", "206886", "306886", "add up to 206,885 cycles, but its summary has"),
    ],
)
def test_what_a_vela_log_should_have_told_and_did_not_is_a_warning(corpus, name, pattern, replacement, warning):
    assert any(warning in each for each in edited(corpus, name, pattern, replacement).warnings)


@pytest.mark.parametrize("name", ["vela/resnet-islands", "vela/resnet-islands-vela4"])
@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"(Flash used +)\d", r"\g<1>1", "does not fit the file's .* of constants"),
        ("CPU operators = 9", "CPU operators = 3", "leaves 3 operators on the CPU, and the file has 9"),
    ],
)
def test_a_summary_whose_totals_are_not_the_compiled_models_is_refused(corpus, name, pattern, replacement, cause):
    with pytest.raises(opmap.OpmapError, match=cause):
        edited(corpus, name, pattern, replacement)


def test_no_log_of_the_corpus_gets_a_warning(corpus):
    for log in corpus.glob("vela*/*/compiler.log"):
        assert not opmap.report(*pair(log.parent), logs=[log]).warnings, log


@pytest.mark.parametrize(
    ("log", "cause"),
    [(FOREIGN, "on the CPU, the log has 0 ABS, and the model has 1"), (f"{HEADER}PAD  1  {MAPPED}", "it lists PAD")],
)
def test_an_edge_tpu_log_of_another_build_is_refused(log, cause):
    with pytest.raises(opmap.OpmapError, match=cause):
        opmap.report(*EDGE_TPU, logs=[log])


def test_of_several_edge_tpu_tables_the_one_that_fits_is_read():
    report = opmap.report(*EDGE_TPU, logs=[OWN + FOREIGN])
    assert (reasons(report), report.warnings) == ({"1": "Operation not supported"}, [])


@pytest.mark.parametrize(
    ("log", "warning"),
    [(OWN.replace("SIN  1", "SIN  one"), "0 SIN"), ("Edge TPU Compiler version 16.0\n", "edgetpu_compiler -s")],
)
def test_an_edge_tpu_log_that_lacks_rows_is_a_warning(log, warning):
    assert warning in opmap.report(*EDGE_TPU, logs=[log]).warnings[0]


@pytest.mark.parametrize(
    ("name", "op", "expected"),
    [
        ("m/b1_dw_relu/Relu6;m/b1_dw_BN/Norm;m/b1_dw/depthwise;head/sep/sep", "", "m/b1_dw/depthwise"),
        ("m/relu/Relu;m/bn/Norm;m/dw/depthwise;m/conv/Conv2D", "DEPTHWISE_CONV_2D", "m/dw/depthwise"),
        ("m/relu/Relu;m/bn/Norm;m/dw/depthwise;m/conv/Conv2D1", "CONV_2D", "m/conv/Conv2D1"),
        ("m/b1_bn/Norm;m/b1_conv/Conv2D;m/b7_conv/Conv2D", "CONV_2D", "m/b1_conv/Conv2D"),
    ],
)
def test_a_joined_name_is_not_that_of_a_layer_that_only_shares_a_constant(name, op, expected):
    assert short_name(name, op) == expected
