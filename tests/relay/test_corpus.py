"""Real compilers' output. The corpus's own scorer judges the placements, in .ci/run."""

import gzip
from collections import Counter
from contextlib import suppress

import pytest

import opmap
from opmap.analysis import analyse
from opmap.compilers.relax import matching as relax
from opmap.compilers.relay import matching as relay
from opmap.formats import read
from opmap.inputs import open_input
from opmap.render import render
from tests.relay.support import mismatch
from tests.support import pair


@pytest.mark.parametrize("case", ["deeplab-ethosu", "doorbell-v1-ethosu-cmsisnn", "doorbell-v2-ethosu-cmsisnn"])
def test_the_tvmc_format_is_tvmc_s_byte_for_byte(corpus, case):
    saved = next((corpus / "relay" / case).glob("tvmc.txt*"))
    wanted = gzip.decompress(saved.read_bytes()) if saved.suffix == ".gz" else saved.read_bytes()
    assert render(opmap.report(*pair(corpus / "relay" / case)), "tvmc").encode() == wanted


def test_no_true_pair_is_a_mismatch(corpus):
    for case in (corpus / "relay").iterdir():
        assert not mismatch(opmap.report(*pair(case))), case.name


def test_each_cross_pair_is_refused_or_a_mismatch(corpus):
    for family, match in (("relay", relay.match), ("relax", relax.match)):
        cases = [pair(case) for case in sorted((corpus / family).iterdir())]
        sources = [read(open_input(source, "source")) for source, _ in cases]
        for own, (_, path) in zip(sources, cases, strict=True):
            partitioned = read(open_input(path, "partitioned"))
            for source in sources:
                with suppress(opmap.OpmapError):
                    mapping = match(source, partitioned)
                    is_same = Counter(n.op for n in source.operators) == Counter(n.op for n in own.operators)
                    assert is_same or mapping.mismatches, (source.origin, path)
                    analyse(mapping)


def test_decomposed_batch_norms_are_placed(corpus):
    report = opmap.report(*pair(corpus / "relay" / "resnet18-simplify-dnnl"))
    assert {operator.status for operator in report.operators if operator.op == "nn.batch_norm"} == {"offloaded"}
    assert not report.inserted


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("resnet18-cudnn", "squeezenet-tensorrt"),
        ("resnet8-float-acl", "resnet8-fuseops"),
        ("vww-ethosu-cmsisnn", "kws-ethosu"),
        ("twins-dnnl", "branches-dnnl"),
    ],
)
def test_different_models_are_refused(corpus, first, second):
    with pytest.raises(opmap.OpmapError, match="different models"):
        opmap.report(pair(corpus / "relay" / first)[0], pair(corpus / "relay" / second)[1])
