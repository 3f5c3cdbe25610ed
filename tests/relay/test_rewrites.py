"""What partitioning does to operators, one rewrite at a time."""

import opmap
from tests.relay.support import T, homes, main, region

CONSTANT = "meta[relay.Constant][0]"
PAD = "nn.pad({}, 0f, pad_width=[[1, 1], [1, 1]])"
TWO_CONVOLUTIONS = main(
    f"%0 = {PAD.format('%x')};\n%1 = nn.conv2d(%0, {CONSTANT});\n%2 = nn.conv2d(%0, {CONSTANT}, groups=2);\n"
    "subtract(%1, %2)"
)


def test_a_folded_pad_names_its_convolution():
    source = main(f"%0 = {PAD.format('%x')};\nnn.conv2d(%0, %w, padding=[0, 0])", f"%x: {T}, %w: {T}")
    pad, convolution = opmap.report(
        source, main("@npu_0(%x)") + region(f"nn.conv2d(%a, {CONSTANT}, padding=[1, 1])")
    ).operators
    assert (pad.folded_into, pad.evidence, pad.placements) == ("return", "inferred", convolution.placements)


def test_a_shared_pad_is_copied():
    body = f"%0 = @npu_0(%x);\n%1 = {PAD.format('%x')};\n%2 = nn.conv2d(%1, {CONSTANT}, groups=2);\nsubtract(%0, %2)"
    found = homes(TWO_CONVOLUTIONS, main(body) + region(f"%3 = {PAD.format('%a')};\nnn.conv2d(%3, {CONSTANT})"))
    assert sorted(found["%0"].split()) == ["host", "npu_0"]


def test_a_shared_pad_is_folded_for_one_user_only():
    body = f"%0 = @npu_0(%x);\n%1 = {PAD.format('%x')};\n%2 = nn.conv2d(%1, {CONSTANT}, groups=2);\nsubtract(%0, %2)"
    found = homes(TWO_CONVOLUTIONS, main(body) + region(f"nn.conv2d(%a, {CONSTANT}, padding=[1, 1])"))
    assert sorted(found["%0"].split()) == ["host", "npu_0"]


def test_merged_duplicates_share_a_place():
    source = main("%0 = exp(%x);\n%1 = tanh(%0);\n%2 = exp(%x);\n%3 = tanh(%2);\nsubtract(%1, %3)")
    found = homes(source, main("%0 = @npu_0(%x);\nsubtract(%0, %0)") + region("%1 = exp(%a);\ntanh(%1)"))
    assert list(found.values()) == ["npu_0"] * 4 + ["host"]


def test_removed_operators_say_why():
    body = "let %u = exp(%x);\n%0 = transpose(%w);\n%1 = nn.dropout(%x);\n%2 = %1.0;\nnn.dense(%2, %0)"
    report = opmap.report(main(body, f"%x: {T}, %w: {T}"), main("@npu_0(%x)") + region(f"nn.dense(%a, {CONSTANT})"))
    assert [(operator.status, operator.note) for operator in report.operators] == [
        ("removed", "its result is not used"),
        ("removed", "folded into a constant"),
        ("removed", "has no effect"),
        ("offloaded", None),
    ]


def test_inserted_operators_are_counted_apart():
    inner = '%1 = layout_transform(%a, dst_layout="CN");\n%2 = nn.relu(%1);\nlayout_transform(%2, dst_layout="NC")'
    report = opmap.report(main("%0 = nn.relu(%x);\ntanh(%0)"), main("%0 = @npu_0(%x);\ntanh(%0)") + region(inner))
    assert [operator.evidence for operator in report.operators] == ["inferred", "structure"]
    assert [(added.op, added.target) for added in report.inserted] == [("layout_transform", "npu")] * 2


def test_packed_inputs_are_looked_through():
    source = main("%0 = exp(%x);\n%1 = reshape(%x, newshape=[4, 1]);\nsubtract(%0, %1)")
    outer = "%0 = exp(%x);\n%1 = reshape(%0, newshape=[4]);\n%2 = reshape(%x, newshape=[4]);\n%3 = (%1, %2);\n"
    inner = "%5 = split(%a, indices_or_sections=[4]);\n%6 = %5.0;\n%7 = %5.1;\n%8 = reshape(%6, newshape=[1, 4]);\n"
    inner += "%9 = reshape(%7, newshape=[1, 4]);\n%10 = reshape(%9, newshape=[4, 1]);\nsubtract(%8, %10)"
    report = opmap.report(source, main(outer + "%4 = concatenate(%3);\n@npu_0(%4)") + region(inner, "%a"))
    assert [operator.status for operator in report.operators] == ["host", "offloaded", "offloaded"]
    assert len(report.inserted) == 6


def test_a_batch_norm_across_a_boundary_has_both_placements():
    source = main(f"%0 = nn.batch_norm(%x, {', '.join([CONSTANT] * 4)});\n%1 = %0.0;\nadd(%1, {CONSTANT})")
    body = f"%0 = @npu_0(%x);\n%1 = add(%0, {CONSTANT});\n@npu_1(%1)"
    regions = region(f"multiply(%a, {CONSTANT})") + region(f"add(%a, {CONSTANT})", name="npu_1")
    assert homes(source, main(body) + regions) == {"%0": "npu_0 host", "return": "npu_1"}


def test_an_unknown_rewrite_of_two_operators_costs_those_two():
    source = main("%0 = exp(%x);\n%1 = erf(%0);\n%2 = sqrt(%1);\n%3 = exp(%2);\ntanh(%3)")
    partitioned = main("%0 = exp(%x);\n%1 = @npu_0(%0);\ntanh(%1)") + region("%2 = vendor.both(%a);\nexp(%2)")
    assert list(homes(source, partitioned).values()) == ["host", "unknown", "unknown", "npu_0", "host"]


def test_markers_of_the_source_generate_no_code():
    source = main("%0 = nn.relu(%x);\n%1 = annotation.stop_fusion(%0);\ntanh(%1)")
    found = homes(source, main("%0 = @npu_0(%x);\ntanh(%0)") + region("nn.relu(%a)"))
    assert found == {"%0": "npu_0", "%1": "removed", "return": "host"}


def test_a_run_of_additions_is_merged():
    source = main(f"%0 = exp(%x);\n%1 = add(%0, 1f);\n%2 = nn.bias_add(%1, {CONSTANT});\ntanh(%2)")
    report = opmap.report(source, main("%0 = exp(%x);\n%1 = @npu_0(%0);\ntanh(%1)") + region("add(%a, 3f)"))
    assert [(o.status, o.folded_into) for o in report.operators[1:3]] == [("offloaded", "%2"), ("offloaded", None)]


def test_arithmetic_is_recognised_as_a_normalisation():
    source = main("%0 = mean(%x);\n%1 = subtract(%x, %0);\n%2 = variance(%x, %0);\n%3 = sqrt(%2);\ndivide(%1, %3)")
    found = homes(source, main("@npu_0(%x)") + region(f"nn.layer_norm(%a, {CONSTANT}, {CONSTANT})"))
    assert set(found.values()) == {"npu_0"}


def test_fake_quantisation_is_followed_into_integer_operators():
    source = main(
        f"%0 = qnn.dequantize(%x, 1f, 0);\n%1 = qnn.dequantize({CONSTANT}, 1f, 0);\n%2 = nn.conv2d(%0, %1);\n"
        "%3 = nn.relu(%2);\n%4 = qnn.quantize(%3, 2f, 0);\n%5 = qnn.dequantize(%4, 2f, 0);\n%6 = sigmoid(%5);\n"
        "qnn.quantize(%6, 3f, 0)"
    )
    inner = f"%1 = qnn.conv2d(%a, {CONSTANT}, 0, 0, 1f, 1f);\n%2 = maximum(%1, 0);\nqnn.requantize(%2, 1f, 0, 2f, 0)"
    found = homes(source, main("%0 = @npu_0(%x);\nqnn.sigmoid(%0, 2f, 0, 3f, 0)") + region(inner))
    assert list(found.values()) == ["npu_0", "removed", "npu_0", "npu_0", "npu_0", "host", "host", "host"]


def test_computed_weights_and_a_halved_input_make_no_other_model():
    weights = "".join(f", %w{i}: Tensor[(4, 4), float32]" for i in range(3))
    plain = "".join(f"%{i + 1} = nn.dense(%{i}, %w{i});\n" for i in range(3))
    cast = 'cast(%w{0}, dtype="float16") /* ty=Tensor[(4, 4), float16] */'
    halved = "".join(f"%{i + 9} = {cast.format(i)};\n%{i + 1} = nn.dense(%{i}, %{i + 9});\n" for i in range(3))
    source = main(f"%0 = exp(%x);\n{plain}%4 = erf(%3);\ntanh(%4)", f"%x: {T}{weights}")
    partitioned = main(f"%0 = exp(%x);\n{halved}tanh(%3)", f"%x: {T.replace('32', '16')}{weights}")
    assert list(homes(source, partitioned).values()) == ["host"] * 4 + ["unknown", "host"]


def test_reordered_arithmetic_keeps_its_target_when_its_region_is_in_doubt():
    source = main("%0 = exp(%x);\n%1 = add(%0, 1f);\n%2 = multiply(%1, 2f);\ntanh(%2)")
    regions = region("multiply(%a, 2f)") + region("add(%a, 2f)", name="npu_1")
    report = opmap.report(source, main("%0 = exp(%x);\n%1 = @npu_0(%0);\n%2 = @npu_1(%1);\ntanh(%2)") + regions)
    assert [(o.status, o.placements[0].target, o.placements[0].region) for o in report.operators[1:3]] == [
        ("offloaded", "npu", None)
    ] * 2


def test_a_mostly_unknown_pair_is_doubted():
    report = opmap.report(main("%0 = exp(%x);\n%1 = erf(%0);\ntanh(%1)"), main("%0 = sin(%x);\ntanh(%0)"))
    assert report.notes[-1].startswith("Most operators were not found")


def test_work_that_moved_into_a_sibling_is_not_placed_with_what_is_left():
    source = main(f"%0 = nn.conv2d(%x, {CONSTANT});\n%1 = nn.conv2d(%x, {CONSTANT});\n%2 = exp(%0);\nsubtract(%2, %1)")
    body = "%0 = @npu_0(%x);\n%1 = strided_slice(%0);\n%2 = exp(%1);\n%3 = strided_slice(%0);\nsubtract(%2, %3)"
    assert homes(source, main(body) + region(f"nn.conv2d(%a, {CONSTANT})"))["%1"] == "unknown"
