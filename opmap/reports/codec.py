"""A report to JSON and back."""

import re

import msgspec

from opmap.inputs import Input
from opmap.reports.consistency import contradictions
from opmap.reports.model import SCHEMA_VERSION, Report
from opmap.reports.redaction import hide_weights, redact

STALE = ".stale"  # after the name of a report whose model has changed since

_encode = msgspec.json.Encoder().encode


class _Header(msgspec.Struct):
    schema_version: int


def to_json(value: msgspec.Struct) -> bytearray:
    """JSON with one list item a line, so that a committed baseline reads well in a text diff."""
    out = bytearray(b"{")
    for name, field in msgspec.structs.asdict(value).items():
        out += b'\n "%s": ' % name.encode()
        if isinstance(field, list) and field:
            out += b"["
            for item in field:
                out += b"\n  %s," % _encode(item)
            out[-1:] = b"\n ],"
        else:
            out += _encode(field) + b","
    out[-1:] = b"\n}\n"
    return out


def indented_json(value: object) -> str:
    """For results that are nested more deeply than a report."""
    return msgspec.json.format(_encode(value), indent=1).decode() + "\n"


def from_json(given: Input) -> Report:
    if not given.text.lstrip().startswith(("{", "[")):
        if start := re.search(r'\{\s*"schema_version"', given.text[:4096]):
            raise given.error("other text comes before the report's JSON; remove it", start.start())
        raise given.error("not a saved report; make one with `opmap report SOURCE PARTITIONED -o report.json`")
    try:
        version = msgspec.json.decode(given.text, type=_Header).schema_version
        if version > SCHEMA_VERSION:
            raise given.error(
                f"a report of schema_version {version}, but this opmap reads up to {SCHEMA_VERSION}; upgrade opmap"
            )
        report = msgspec.json.decode(given.text, type=Report)
    except msgspec.ValidationError as error:
        raise given.error(f"this JSON is not an opmap report: {error}") from error
    except (msgspec.DecodeError, RecursionError) as error:
        place = re.search(r" \(byte (\d+)\)", str(error))
        offset = len(given.text.encode()[: int(place[1])].decode(errors="ignore")) if place else len(given.text)
        raise given.error(f"not valid JSON: {str(error).split(' (byte')[0]}", offset) from error
    if problem := next(contradictions(report), None):
        raise given.error(f"the report is damaged: {problem}")
    hide_weights(report)
    redact(report)
    return report
