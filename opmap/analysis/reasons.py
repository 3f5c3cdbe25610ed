"""The best reason there is for each operator that stayed behind."""

from opmap.analysis.flow import Flow
from opmap.analysis.hints import Hints
from opmap.analysis.sizes import SizeSource, UnknownSizes
from opmap.graph import HOST
from opmap.reports.model import Reason
from opmap.wording import cite, place_name


def give_reasons(flow: Flow, knock_ons: dict[int, int], sizes: UnknownSizes, meant_for_host: bool) -> None:
    """Add a knock-on or a hint wherever the compiler gave no reason."""
    if meant_for_host and not flow.ranking:
        return
    operators, wanting = flow.report.operators, []
    for index in flow.behind:
        operator, target, placement = operators[index], flow.targets[index], flow.placements[index]
        if placement is None or operator.reason:
            continue
        if target != HOST and placement.region is None and placement.composite is None:
            continue  # on a device that the model itself names
        if index in sizes.held:
            operator.reason = _unknown_size(flow, index, sizes.held[index])
        elif index in knock_ons:
            cause = operators[knock_ons[index]]
            link = "converts for" if target == HOST and flow.is_conversion(index) else "goes with"
            text = f"{link} {cause.op} {cite(cause.id)}, which is on {place_name(target)}"
            operator.reason = Reason("knock-on", text)
        elif operator.evidence != "predicted":
            wanting.append(index)
    if wanting:
        hints = Hints(flow, {operators[index].op for index in wanting})
        for index in wanting:
            operators[index].reason = Reason("hint", hints.hint(index))


def _unknown_size(flow: Flow, index: int, source: SizeSource) -> Reason:
    if source.operator is None:
        return Reason("hint", "its sizes depend on symbolic inputs")
    if source.operator == index:
        return Reason("hint", "the size of its result depends on data")
    cause = flow.report.operators[source.operator]
    return Reason("knock-on", f"its sizes are unknown after {cause.op} {cite(cause.id)}")
