"""Checking a match after it is made, so that a model which was edited and not rebuilt does not pass in silence.

Matching tolerates any difference between two graphs. Here each must be the work of a known rewrite. A rewrite leaves
unpaired operators behind, and is taken to have run on the whole model if it left any, anywhere. A vendor's
operator is accepted in place of another if it is named after that one, or replaces that kind repeatedly.
"""

from opmap.mapping import Mapping
from opmap.matching.verification.changes import PairCheck
from opmap.matching.verification.conversions import lost_conversions, permutes
from opmap.matching.verification.operators import CountCheck
from opmap.matching.verification.records import SCALAR, SIZE, Conversion, Differences, KnownRewrites, Rewired, Rewrite
from opmap.matching.verification.traces import Traces, drop_refuted
from opmap.matching.verification.wiring import bypassed, moved, rewired

__all__ = ["SCALAR", "SIZE", "Conversion", "Differences", "KnownRewrites", "Rewired", "Rewrite", "permutes", "verify"]


def verify(mapping: Mapping, found: Differences, known: KnownRewrites) -> None:
    """Add a mismatch for each difference that no known rewrite explains, and make its operators unknown."""
    traces = Traces(mapping, found, known)
    pairs = PairCheck(traces)
    mapping.mismatches += pairs.changed()
    counts = CountCheck(traces, pairs.absorbed)
    if traces.is_overhaul:
        mapping.mismatches += counts.exchanged()
    else:
        mapping.mismatches += [*counts.replaced(), *lost_conversions(traces)]
        mapping.mismatches += [*rewired(traces), *bypassed(traces), *moved(traces)]
    drop_refuted(mapping)
