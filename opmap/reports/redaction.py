"""Taking out of a report what its author would not pass on: secrets, the machine's folders, and weights.

Every report goes through here when it is made and when it is opened, so no renderer has to think of it.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from opmap.graph.weights import WEIGHTS, is_weight
from opmap.reports.model import Report
from opmap.reports.options import digest, secret_remover, secrets

_ROOT = r"(?:(?:file://)?/|[A-Za-z]:[\\/]+|\\\\+)"
# The folders of an absolute path. They may have spaces only where the path's end is plain: in quotes, or where the
# text starts with it and goes on after a colon, as a message about a file does, or has nothing else.
_FOLDERS = re.compile(
    rf"""(?:^|(?<=["'`])){_ROOT}(?:\w[^"'`:\n]*\S[\\/])(?=[^\s"'`:\\/][^"'`:\\/\n]*(?:["'`:]|$))"""
    rf"""|(?:^|(?<=[\s"'`=(\[{{<,;:@])|(?<=-[IL])){_ROOT}(?:(?:[\w.~$][\w.~$@+%=#&-]*[\\/]+)+)"""
)
_FILE = re.compile(r"[^\s\"'`]*\.(?:bin|c|cc|cpp|csv|dll|h|ini|json|log|onnx|pb|pt2|py|so|tflite|txt|xml)(?![\w./])")

Filter = Callable[[str], str]


def redact(report: Report) -> None:
    without_folders, build = folder_remover(report), report.build
    hidden = secrets(build.options) if build else {}
    without_secrets = secret_remover(hidden)

    def message(text: str) -> str:
        return without_folders(without_secrets(text))

    if build:
        options = {name: without_folders(value) for name, value in build.options.items()}
        options.update({name: digest(name, options[name]) for name in hidden})
        report.build = replace(build, options=options, target=build.target and without_folders(build.target))
    report.notes = list(map(message, report.notes))
    report.warnings = list(map(message, report.warnings))
    report.program = list(map(without_folders, report.program))
    report.glue = [replace(line, text=without_folders(line.text)) for line in report.glue]
    report.graph_names = {function: without_folders(name) for function, name in report.graph_names.items()}
    for finding in report.findings:
        finding.message = message(finding.message)
    for timing in report.timings:
        timing.name = without_folders(timing.name)
    for tensor in report.tensors:
        tensor.name = tensor.name and without_folders(tensor.name)
    _redact_operators(report, without_folders, message)


def redact_findings(report: Report) -> None:
    """For findings that were added to a redacted report. Some quote the graphs, which are not redacted."""
    without_folders = folder_remover(report)
    for finding in report.findings:
        finding.message = without_folders(finding.message)
        for names in (finding.tensors.inputs, finding.tensors.outputs) if finding.tensors else ():
            names[:] = map(without_folders, names)


def _redact_operators(report: Report, without_folders: Filter, message: Filter) -> None:
    for operator in report.operators:
        operator.text = without_folders(operator.text)
        operator.name = operator.name and without_folders(operator.name)
        operator.location = operator.location and without_folders(operator.location)
        operator.note = operator.note and message(operator.note)
        if operator.reason:
            operator.reason = replace(operator.reason, text=message(operator.reason.text))
    # Operators share their attributes with each other and with the graph, so these are replaced and not changed.
    for operator in report.operators:
        if any("/" in value or "\\" in value for value in operator.attrs.values()):
            operator.attrs = {name: without_folders(value) for name, value in operator.attrs.items()}


def folder_remover(report: Report) -> Filter:
    """A function that leaves only the file's name of each absolute path in a text.

    PyTorch names ONNX nodes like paths, as in `/encoder/layer.0/Conv`. What starts like one of the model's own names
    is kept, unless it ends like a file.
    """
    names = [each.name for each in report.operators] + [each.name for each in report.tensors]
    modules = {name.split("/", 2)[1] for name in names if name and name[0] == "/" and not _FILE.match(name)}

    def replacement(found: re.Match[str]) -> str:
        is_name = found[0][0] == "/" and found[0].split("/", 2)[1] in modules
        return found[0] if is_name and not _FILE.match(found.string, found.end()) else ""

    may_have_path = re.compile(r"/[\w.~$]|\\").search  # far quicker than the search for one
    return lambda text: _FOLDERS.sub(replacement, text) if may_have_path(text) else text


def hide_weights(report: Report) -> None:
    """For a saved report. The ONNX reader leaves weights out, but reports from before it did so hold them."""
    if report.format != "onnx":
        return
    names: set[str] = set()
    for operator in report.operators:
        weights = [
            name for name, value in operator.attrs.items() if value != WEIGHTS and is_weight(operator.op, name, value)
        ]
        if weights:
            operator.attrs = {**operator.attrs, **dict.fromkeys(weights, WEIGHTS)}
            operator.text = _without_values(operator.text, frozenset(weights))
            names.update(weights)
    if names:
        quoted = frozenset(names)
        report.program = [_without_values(line, quoted) for line in report.program]
        for operator in report.operators:
            if operator.reason:
                operator.reason = replace(operator.reason, text=_without_values(operator.reason.text, quoted))
        for finding in report.findings:
            finding.message = _without_values(finding.message, quoted)


def _without_values(text: str, attributes: frozenset[str]) -> str:
    return _assignment(attributes).sub(rf"\1={WEIGHTS}", text)


@lru_cache
def _assignment(attributes: frozenset[str]) -> re.Pattern[str]:
    """Matches `name=[1.5, 2]`, also where the list was cut short."""
    return re.compile(rf"\b({'|'.join(map(re.escape, attributes))})=(?:\[[^\]=]*(?:\]|\.\.\.)|crc:\w+)")
