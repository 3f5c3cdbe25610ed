"""Saved reports: their schema, and that every released version still opens."""

import json
import random
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import msgspec
import pytest
from jsonschema import Draft202012Validator

import opmap
from opmap.render import FORMATS, render
from opmap.reports.model import SCHEMA_VERSION
from tests.support import EXAMPLES, pair

SAVED = Path(__file__).parent / "saved"
SCHEMA = files("opmap.reports").joinpath("report.schema.json")


def schema():
    whole = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(opmap.Report)}
    return json.dumps(whole, indent=2) + "\n"


def validator():
    return Draft202012Validator(json.loads(SCHEMA.read_text()))


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_the_shipped_schema_is_current():
    """To renew it: python -m tests.product.test_saved > opmap/reports/report.schema.json"""
    Draft202012Validator.check_schema(validator().schema)
    assert SCHEMA.read_text() == schema()


def test_a_report_keeps_the_schema():
    document = json.loads(render(opmap.report(*pair(EXAMPLES / "doorbell-v2")), "json"))
    validator().validate(document)
    document["operators"][0]["status"] = "elsewhere"
    assert not validator().is_valid(document)


@pytest.mark.parametrize("case", ["relay/deeplab-ethosu", "relax/resnet8-fuseops", "vela/audio-u55"])
def test_real_reports_keep_the_schema(corpus, case):
    validator().validate(json.loads(render(opmap.report(*pair(corpus / case)), "json")))


@pytest.mark.parametrize("version", range(1, SCHEMA_VERSION + 1))
def test_each_version_opens_whole(version):
    samples = sorted(SAVED.glob(f"v{version}-*.json"))
    assert samples
    for sample in samples:
        saved = json.loads(sample.read_text())
        assert saved.pop("schema_version") == version
        assert holds(json.loads(render(opmap.load(sample), "json")), saved)


def test_reports_do_not_depend_on_the_run_or_the_path(cli, tmp_path):
    for path in (paths := pair(EXAMPLES / "doorbell-v2")):
        (tmp_path / path.stem).write_bytes(path.read_bytes())
    assert (
        cli("report", *paths, "--format", "json").stdout
        == cli("report", "source", "partitioned", "--format", "json").stdout
    )


def test_text_before_a_report_is_named():
    with pytest.raises(opmap.OpmapError, match="<report>:2:1: other text comes before"):
        opmap.load("```json\n" + (SAVED / "v1-relay.json").read_text())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"regions":', '"forgotten":', "region tvmgen.*, which `regions` lacks"),
        ('"status":"host"', '"status":"offloaded"', "is offloaded, but is placed on host"),
        ('"status":"offloaded"', '"status":"host"', "is host, but is placed on ethos-u"),
        ('"regions":', '"memory": {"sram": -1}, "regions":', "a figure in `memory` is negative"),
        (
            '"regions":',
            '"timings": [{"name":"k","target":"host","microseconds":1,"indices":[99]}], "regions":',
            "refers",
        ),
    ],
)
def test_a_report_that_contradicts_itself_is_refused(old, new, message):
    with pytest.raises(opmap.OpmapError, match=f"the report is damaged: .*{message}"):
        opmap.check((SAVED / "v1-relay.json").read_text().replace(old, new, 1), min_offloaded=0)


def test_a_mutated_report_renders_or_is_refused():
    rng, text, opened = random.Random(2), (SAVED / "v1-relay.json").read_text(), 0
    for _ in range(400):
        value = document = json.loads(text)
        while isinstance(value, dict | list) and value:
            holder, key = value, rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
            value = holder[key]
        holder[key] = rng.choice([None, -1, 0, 7, 10**18, "", "host", [], [10**6], True])
        with suppress(opmap.OpmapError):
            report = opmap.load(json.dumps(document))
            opened += 1
            opmap.diff(report, text)
            for name in FORMATS:
                render(report, name)
    assert opened > 40


if __name__ == "__main__":
    print(schema(), end="")
