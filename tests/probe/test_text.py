"""A probe's results in sentences."""

from opmap.probing.results import Fix, Probe, Probes
from opmap.render.probe_text import to_text


def test_each_kind_of_result():
    fixes = [Fix("stride_w=3", "stride_w up to 3"), Fix("mode=edge"), Fix("mode=reflect"), Fix("constant pads")]
    probes = [
        Probe("1", "Mine\x1b[2J", "main", reason="it has subgraphs"),
        Probe("2", "Pad", "main", False, fixes, like=["7"], regions=(3, 1)),
        Probe("3", "Relu", "main", True),
        Probe("4", "Det", "main", False, reason="Unsupported", valid_trials=9),
        Probe("5", "If", "main", reason="it has subgraphs"),
    ]
    assert to_text(Probes("Vela", "npu", probes, ["A note."])).splitlines() == [
        "Pad %2 and 1 like it: refused alone. Accepted with stride_w up to 3. That would join 3 regions into 1.",
        "  Also accepted with mode=edge or reflect.",
        "  Also accepted with constant pads.",
        "Relu %3: accepted alone, so the cause is its context: its neighbours, or its place in the model.",
        "Det %4: refused alone. None of the 9 changes tried was accepted.",
        "  Vela says: Unsupported",
        "Mine\\x1b[2J %1, If %5: not probed, as it has subgraphs.",
        "",
        "A note.",
    ]
