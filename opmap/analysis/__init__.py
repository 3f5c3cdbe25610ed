"""From a mapping to a finished report: costs, reasons and findings."""

from opmap.analysis.assemble import assemble, gather
from opmap.analysis.findings import find
from opmap.analysis.flow import Boundaries, Flow
from opmap.analysis.knock_ons import find_causes
from opmap.analysis.mismatch import find_mismatch
from opmap.analysis.reasons import give_reasons
from opmap.matching.mapping import Mapping
from opmap.reports.model import Report


def analyse(mapping: Mapping) -> Report:
    report = assemble(mapping)
    flow = Flow(report, mapping.source.rules.macs, mapping.preferred)
    causes = find_causes(flow)
    give_reasons(flow, causes)
    report.findings = (
        find_mismatch(mapping, report) + mapping.findings(mapping, report) + find(flow, Boundaries(flow), causes)
    )
    gather(report, mapping.source)
    return report
