"""What Vela records beside its output: its log, its debug database, its summary and its table of layers.

A record whose target, memory or count of host operators is not the compiled file's is refused. A damaged record, or a
line that is not understood, gets a warning.
"""

import re

from opmap.compilers.vela import Vela
from opmap.compilers.vela.output import CODE, Core, facts_of
from opmap.compilers.vela.records import figures, memory, reasons
from opmap.compilers.vela.records.host_peak import add_host_peak
from opmap.compilers.vela.records.tracking import Tracker
from opmap.formats.vela_records import (
    RUN_END,
    Database,
    Summary,
    add_summary,
    has_layers,
    has_summary,
    is_database,
    read_summaries,
)
from opmap.formats.vela_records.allocation import Plan, plans_of_log
from opmap.graph import HOST
from opmap.inputs import Input
from opmap.mapping import Mapping

_LOG = re.compile(
    rf"{RUN_END}|Tensor '|TfLiteReader: |Warning \(supported|on the NPU|Placing on CPU|CPU only op|Accelerator config"
)
_MOST_ERRORS = 3


def recognises(given: Input, mapping: Mapping) -> bool:
    if is_database(given) or has_layers(given) or has_summary(given) or _LOG.search(given.text):
        return True
    return "Warning: " in given.text and Vela().wrote(mapping.partitioned)  # any program may print one


def apply(mapping: Mapping, files: list[Input]) -> None:
    databases = [given for given in files if is_database(given)]
    tables = [given for given in files if has_layers(given)]
    totals = [given for given in files if has_summary(given)]
    logs = [given for given in files if given not in (*databases, *tables, *totals)]
    targets = {node.placement.target for node in mapping.partitioned} - {HOST}
    if files and targets and CODE not in targets:
        raise files[0].other_build(f"is a record of Vela's, but {mapping.partitioned.origin} is for {min(targets)}")
    tracker = None
    for given in databases:
        with mapping.record.side_file():
            tracker = Tracker(mapping, Database(given))
            tracker.place()
            tracker.check_commands()
    if runs := [(log, messages) for log in logs for messages in reasons.read_runs(log.text)]:
        mapping.traits.integer_only = True
        reasons.explain(mapping, runs)
    for log in logs:
        reasons.warn_of_unread(mapping, log)
        if log.text.count(RUN_END) == 1:  # otherwise nothing tells whose the errors are
            note_errors(mapping, log.text.partition(RUN_END)[0])
    summary = _add_figures(mapping, tracker, [*totals, *logs], [*tables, *logs])
    _add_memory(mapping, tracker, logs, summary)


def note_errors(mapping: Mapping, log: str) -> None:
    notes = [f"Vela printed an error: {error}" for error in reasons.read_errors(log)[:_MOST_ERRORS]]
    mapping.record.notes += [note for note in notes if note not in mapping.record.notes]


def _add_figures(mapping: Mapping, tracker: Tracker | None, totals: list[Input], tables: list[Input]) -> Summary | None:
    """Of the files that repeat a figure, the first that can be read is used."""
    summary: Summary | None = None
    for given in totals:
        with mapping.record.side_file():
            if not summary and (found := read_summaries(given)):
                summary = figures.choose_summary(mapping, given, found)
                add_summary(mapping, summary)
    rows = figures.rows_of_database(tracker) if tracker else []
    for given in tables:
        with mapping.record.side_file():
            if not rows and given.text.count(RUN_END) < 2:
                rows = figures.rows_of_table(mapping, given, tracker)
    if rows:
        figures.add_rows(mapping, rows)
    if tracker:
        figures.add_fusions(tracker)
    if summary:
        if rows:
            figures.check_cycles(mapping, summary)
        add_summary(mapping, summary)
    return summary


def _add_memory(mapping: Mapping, tracker: Tracker | None, logs: list[Input], summary: Summary | None) -> None:
    plans: list[Plan] = []
    schedule: memory.Schedule = {}
    with mapping.record.side_file():
        if tracker:
            is_one_plan = len(mapping.source.outputs) == 1 or facts_of(mapping.partitioned).core is Core.PYTHON
            plans, schedule = tracker.database.plans() if is_one_plan else [], tracker.schedule()
    for given in logs:
        with mapping.record.side_file():
            plans = plans or plans_of_log(given)
    if plans:
        memory.add_arenas(mapping, plans, schedule, summary)
    if summary and "sram" not in mapping.record.arenas:
        add_host_peak(mapping, summary)
