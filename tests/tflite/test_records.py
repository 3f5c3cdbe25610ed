"""Reasons from logs, and tracking and cycles from Vela's debug database."""

import csv
import re
from contextlib import suppress

import pytest

import opmap
from tests.support import pair
from tests.tflite.models import Model, chain
from tests.truth import misses, mutations, reasons

REGOR = "\nWarning (supported operators) operator: SIN, ofm: '{}'\nReason: {}\nThe rule.\n"
OLDER_REGOR = "\nWarning (supported operators) operator:SIN ofm:{}\nReason: {}\nThe rule.\n"
PYTHON = "Warning: SIN '{}' is not supported on the NPU. Placing on CPU instead\n - The rule\n   {}\n"
SEMANTICS = "Warning: Unsupported TensorFlow Lite semantics for SIN '{}'. Placing on CPU instead\n - The rule\n   {}\n"
MESSAGE = re.compile(r"^Warning \(supported|Placing on CPU|is a CPU only op", re.MULTILINE)


def explained(log, names=("a", "b")):
    """A report on two SINs in a row, both on the host."""
    model = Model()
    x = model.input("x")
    for name in names:
        x = model.add("SIN", [x], [model.tensor(name)])
    model.outputs = [x]
    return opmap.report(model.bytes(), model.bytes(), logs=[log])


def test_every_message_of_the_corpus_lands_on_a_host_operator(corpus):
    for case in (corpus / "vela").iterdir():
        log = case / "compiler.log"
        report = opmap.report(*pair(case), logs=[log])
        explained = [op for op in report.operators if op.reason and op.reason.kind == "compiler"]
        assert len(explained) == len(MESSAGE.findall(log.read_text())), case.name
        assert {op.status for op in explained} <= {"host"}


def test_unnamed_operators_get_their_own_reasons(corpus):
    case = corpus / "vela/keyword-unnamed-vela4"
    found = reasons(opmap.report(*pair(case), logs=[case / "compiler.log"]))
    assert found["13"] == "IFM and OFM data types must match. Op has ifm_dtype=int8 and ofm_dtype=int16"
    assert found["14"].startswith("Tensors which are int32")
    assert "0" not in found  # the other QUANTIZE, which is offloaded


@pytest.mark.parametrize(
    ("dialect", "text"),
    [(REGOR, "Too big. The rule."), (OLDER_REGOR, "Too big. The rule."), (PYTHON, "The rule. Too big")],
)
def test_a_reason_holds_the_rule_and_the_value(dialect, text):
    log = dialect.format("b", "Too big") + "Warning: something else\n"
    stamped = "".join(f"12:00:01 | {line}\r\n" for line in log.splitlines())
    for form in (log, stamped, log.encode("utf-16"), f"{log}Network summary for model\n{log}"):
        assert reasons(explained(form)) == {"1": text}


@pytest.mark.parametrize(("dialect", "first"), [(REGOR, "1"), (PYTHON, "1"), (SEMANTICS, "0")])
def test_repeated_names_go_by_the_order_of_the_check(dialect, first):
    found = reasons(explained(dialect.format("t", "One") + dialect.format("t", "Two"), names=("t", "t")))
    assert [name for name, text in found.items() if "One" in text] == [first]
    assert len(found) == 2


def test_a_reason_that_could_be_either_operators_is_unattributed():
    report = explained(REGOR.format("t", "Too big"), names=("t", "t"))
    assert not reasons(report)
    assert "Unattributed reason for 1 SIN operator named 't': Too big. The rule." in report.notes


def test_of_several_models_in_a_log_the_one_that_fits_is_read():
    log = "Network summary for x\n".join([REGOR.format("a", "Ours"), REGOR.format("z", "Theirs")])
    assert reasons(explained(log)) == {"0": "Ours. The rule."}


def test_a_log_of_another_model_is_refused_and_an_unreadable_one_is_a_warning():
    with pytest.raises(opmap.OpmapError, match="the log of another model"):
        explained(REGOR.format("z", "Theirs"))
    for log in (b"\0\1\2\0\0", "make: all done\n"):
        assert "the report is made without it" in explained(log).warnings[0]


def test_the_database_tracks_every_operator_that_has_a_command(corpus):
    for database in (corpus / "vela").glob("*/source_debug.xml"):
        report = opmap.report(*pair(database.parent), logs=[database])
        assert not misses(report, database.parent)
        untracked = {op.op for op in report.operators if op.evidence != "tracked"}
        assert untracked <= {"RESHAPE", "STRIDED_SLICE", "VAR_HANDLE"}


@pytest.mark.parametrize(
    "name", ["vela/resnet-islands", "vela/keyword-unnamed-vela4", "vela-releases/resnet-islands-vela3"]
)
def test_cycles_add_up_to_velas_own_table(corpus, name):
    case = corpus / name
    header, *rows = csv.reader((case / "source_per-layer.csv").read_text().splitlines())
    total = sum(float(row[header.index("Op Cycles")]) for row in rows if row != header)
    report = opmap.report(*pair(case), logs=[case / "source_debug.xml", case / "source_per-layer.csv"])
    assert sum(op.cycles or 0 for op in report.operators) == sum(region.cycles for region in report.regions) == total
    assert report.estimate.cycles == total
    assert not misses(report, case)
    assert not report.warnings


@pytest.mark.parametrize("name", ["vela/resnet-islands", "vela-releases/resnet-islands-vela3"])
@pytest.mark.parametrize("record", ["source_per-layer.csv", "compiler.log"])
def test_names_give_the_same_figures_as_the_database(corpus, name, record):
    case = corpus / name
    tracked = opmap.report(*pair(case), logs=[case / "source_debug.xml", case / "source_per-layer.csv"])
    named = opmap.report(*pair(case), logs=[case / record])
    for ours, theirs in zip((*named.operators, *named.regions), (*tracked.operators, *tracked.regions), strict=True):
        for figure in ("cycles", "utilisation"):  # a log has rounded cycles
            assert (getattr(ours, figure, 0) or 0) == pytest.approx(getattr(theirs, figure, 0) or 0, rel=2e-3)
    # A layer's figure leaves out the weights that are fetched for the next.
    pairs = zip(named.operators, tracked.operators, strict=True)
    assert all((ours.sram or 0) <= (theirs.sram or 0) for ours, theirs in pairs if ours.status != "host")


def test_a_table_of_layers_as_a_spreadsheet_saves_it_is_read_or_left_out(corpus):
    case = corpus / "vela/resnet-islands"
    text = (case / "source_per-layer.csv").read_text().replace(";", "|")
    plain = opmap.report(*pair(case), logs=[text])
    for saved in (text.replace(",", ";").replace(".", ","), f"{text}Total,,,0,0,9,0,0,0,0,0,0,0,0,0,\n"):
        assert opmap.report(*pair(case), logs=[saved]).estimate == plain.estimate
    for damaged, cause in (
        (text.replace(",14752,", ',"14,752",'), "thousands separator"),
        ("\n".join((case / "source_per-layer.csv").read_text().splitlines()[:4]), "is cut short"),
    ):
        report = opmap.report(*pair(case), logs=[damaged])
        assert (report.estimate, cause in report.warnings[0]) == (None, True)
    with pytest.raises(opmap.OpmapError, match="the layers of another model"):
        opmap.report(*pair(corpus / "vela/kws-all-npu"), logs=[text])


def test_an_operator_that_waits_for_memory_says_so():
    table = "TFLite_operator,NNG Operator,SRAM Usage,Op Cycles,NPU,MAC Count,Name\n"
    table += "FULLY_CONNECTED,FullyConnected,64,1000,250,640,a\nCONV_2D,Conv2DBias,96,1000,990,640,y\n"
    steps = ("a FULLY_CONNECTED*", "y CONV_2D*")
    report = opmap.report(chain(*steps), chain(*steps, region="ethos-u"), logs=[table])
    assert [(op.note, op.sram) for op in report.operators] == [("waits for memory 75% of the time", 64), (None, 96)]


def test_the_log_of_vela_3_gives_the_build_its_time_and_its_memory(corpus):
    case = corpus / "vela-releases/resnet-islands-vela3"
    report = opmap.report(*pair(case), logs=[case / "compiler.log"])
    assert (report.build.compiler, report.build.target) == ("Vela 3.9.0", "ethos-u55-128")
    assert (report.estimate.cycles, report.estimate.microseconds) == (206886, pytest.approx(413.772))
    assert report.memory["sram"] == 147456
    assert set(reasons(report)) == {op.id for op in report.operators if op.status == "host"}


def test_the_summary_of_another_build_is_refused(corpus):
    case = corpus / "vela/resnet-islands"
    log = (case / "compiler.log").read_text()
    for edited, message in [
        (log.replace("Ethos_U55_128", "Ethos_U65_256"), "is of a build for ethos-u65-256"),
        (re.sub(r"(SRAM used +|summary for )", r"\g<1>9", log), "other amounts of memory"),
    ]:
        with pytest.raises(opmap.OpmapError, match=message):
            opmap.report(*pair(case), logs=[edited])


def test_a_database_of_another_build_is_refused_and_a_damaged_one_is_a_warning(corpus):
    files, own = pair(corpus / "vela/audio-u55"), corpus / "vela/audio-u55/source_debug.xml"
    for log, message in [
        (corpus / "vela/audio-u85/source_debug.xml", "another build.*which is on the host"),
        (corpus / "vela/resnet-islands/source_debug.xml", "4 command streams for 2 regions"),
    ]:
        with pytest.raises(opmap.OpmapError, match=message):
            opmap.report(*files, logs=[log])
    report = opmap.report(*files, logs=[own.read_text()[:9000]])
    assert "only the start of one" in report.warnings[0]
    assert report.operators == opmap.report(*files).operators


@pytest.mark.parametrize("name", ["vela/resnet-islands", "vela-releases/resnet-islands-vela3"])
def test_a_database_with_the_same_regions_but_other_commands_is_refused(corpus, name):
    before, queue, after = (corpus / name / "source_debug.xml").read_text().partition('name="queue"')
    moved = re.sub(r"(?m)^\d+", lambda offset: str(int(offset[0]) + 8), after, count=1)
    with pytest.raises(opmap.OpmapError, match=r"another build.*at other offsets"):
        opmap.report(*pair(corpus / name), logs=[before + queue + moved])


def test_the_edge_tpu_compilers_counts_give_reasons_where_they_are_enough():
    source, compiled = Model(), Model()
    for model in (source, compiled):
        x, a, b, c = map(model.tensor, "xabc")
        model.inputs, model.outputs = [x], [c]
        model.add("ABS" if model is source else "edgetpu-custom-op", [x], [a])
        model.add("SIN", [model.add("SIN", [a], [b])], [c])
    table = "Operator    Count   Status\n\nABS   1   Mapped to Edge TPU\nSIN   1   Operation not supported\nSIN   1   "
    report = opmap.report(source.bytes(), compiled.bytes(), logs=[table + "More than one subgraph is not supported\n"])
    assert reasons(report) == {"1": "Operation not supported"}
    assert report.operators[2].reason.kind == "knock-on"
    report = opmap.report(source.bytes(), compiled.bytes(), logs=[table + "Tensor has unsupported rank\n"])
    assert not reasons(report)
    assert len(report.notes) == 2


def test_the_edge_tpus_log_calls_every_custom_operator_custom_and_leaves_a_hint_in_place():
    steps = ("a SIN", "b ABS*", "c Mine", "y TANH")
    files, table = (chain(*steps), chain(*steps, region="edgetpu-custom-op")), "Operator  Count  Status\n\n"
    table += "CUSTOM  1  Unsupported data type\nSIN  1  More than one subgraph is not supported\n"
    report = opmap.report(*files, logs=["Edge TPU Compiler version 16.0.384591198\n" + table])
    assert reasons(report) == {"2": "Unsupported data type"}
    assert report.operators[0].reason.kind == "hint"
    assert (report.notes, report.build.compiler) == ([], "Edge TPU compiler 16.0.384591198")


@pytest.mark.parametrize("damaged", ["compiler.log", "source_debug.xml", "source_per-layer.csv"])
@pytest.mark.parametrize("name", ["vela/while-variables", "vela-releases/resnet-islands-vela3"])
def test_damage_gives_a_report_or_an_error(corpus, name, damaged):
    case, reports = corpus / name, 0
    for index, data in enumerate(mutations((case / damaged).read_bytes(), 30)):
        with suppress(opmap.OpmapError):
            reports += bool(opmap.report(*pair(case), logs=[data, *[case / "source_debug.xml"] * (index % 2)]))
    assert reports
