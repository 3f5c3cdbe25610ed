"""From a mapping to a finished report: costs, reasons and findings."""

from opmap.analysis.assemble import assemble, gather
from opmap.analysis.boundaries import Boundaries
from opmap.analysis.causes import find_causes
from opmap.analysis.findings import rank
from opmap.analysis.flow import Flow
from opmap.analysis.gains import Estimator, converted_outputs
from opmap.analysis.knock_ons import find_knock_ons
from opmap.analysis.memory_findings import add_memory_finding
from opmap.analysis.messages import Writer
from opmap.analysis.mismatch import find_mismatch
from opmap.analysis.problems import find_problems
from opmap.analysis.reasons import give_reasons
from opmap.analysis.regions import find_tiny_regions
from opmap.analysis.sizes import UnknownSizes
from opmap.mapping import Mapping
from opmap.reports.model import Report
from opmap.reports.redaction import redact, redact_findings


def analyse(mapping: Mapping) -> Report:
    report = assemble(mapping)
    redact(report)  # before findings quote parts of it
    flow = Flow(report, mapping.source.rules.macs, mapping.traits.preferred)
    tiny = find_tiny_regions(flow, Boundaries(flow, mapping))
    knock_ons, sizes = find_knock_ons(flow), UnknownSizes(flow)
    estimator = Estimator(flow, converted_outputs(flow, mapping))
    give_reasons(flow, knock_ons, sizes, mapping.traits.meant_for_host)
    causes = find_causes(flow, knock_ons, sizes, mapping.traits.integer_only, mapping.traits.meant_for_host)
    problems = find_problems(flow, causes, estimator)
    report.findings = [
        *find_mismatch(mapping, report),
        *mapping.traits.findings(mapping, report),
        *rank(flow, mapping.source, problems, tiny, estimator, Writer(flow, mapping, sizes, estimator)),
    ]
    add_memory_finding(report, mapping.record.overrun)
    gather(report, mapping.source)
    redact_findings(report)
    return report
