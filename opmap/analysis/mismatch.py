"""The finding that the two files are not of one build."""

from opmap.mapping import Mapping
from opmap.reports.model import Finding, Report
from opmap.reports.naming import has_functions, name_operators
from opmap.wording import shorten

_MOST_NAMED = 3


def find_mismatch(mapping: Mapping, report: Report) -> list[Finding]:
    """One finding for all contradictions, since one rebuild cures them all."""
    if not mapping.mismatches:
        return []
    place = {node: index for index, node in enumerate(mapping.source.operators)}
    causes: dict[str, dict[int, None]] = {}
    for cause, operators in mapping.mismatches:
        causes.setdefault(cause, {}).update({place[node]: None for node in operators})
    clauses, qualified = [], has_functions(report)
    for cause, indices in list(causes.items())[:_MOST_NAMED]:
        members = [report.operators[index] for index in indices]
        kind = f"{members[0].op} " if len({member.op for member in members}) == 1 else ""
        subject = f"{kind}{name_operators(members, _MOST_NAMED, qualified)}: " if members else ""
        clauses.append(subject + shorten(cause, 200))
    if len(causes) > _MOST_NAMED:
        clauses.append(f"and {len(causes) - _MOST_NAMED:,} more")
    named = tuple(sorted(set().union(*causes.values())))
    message = f"The files contradict each other. {'; '.join(clauses)}. Rebuild, and give both files of one build."
    return [Finding("mismatch", message, (), named, named)]
