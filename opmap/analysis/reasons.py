"""The best reason there is for each operator that stayed behind."""

from opmap.analysis.flow import Flow
from opmap.analysis.hints import Hints
from opmap.graph import HOST
from opmap.reports.model import Reason
from opmap.wording import cite, place_name


def give_reasons(flow: Flow, causes: dict[int, int]) -> None:
    """Add a knock-on or a hint wherever the compiler gave no reason."""
    operators, wanting = flow.report.operators, []
    for index, placement in enumerate(flow.placements):
        operator, target = operators[index], flow.targets[index]
        if placement is None or target == flow.first_choice or operator.reason:
            continue
        if target != HOST and placement.region is None and placement.composite is None:
            continue  # on a device that the model itself names
        if index in causes:
            cause = operators[causes[index]]
            link = "converts for" if target == HOST and flow.is_conversion(index) else "goes with"
            text = f"{link} {cause.op} {cite(cause.id)}, which is on {place_name(target)}"
            operator.reason = Reason("knock-on", text)
        elif operator.evidence != "predicted":
            wanting.append(index)
    if wanting:
        hints = Hints(flow, {operators[index].op for index in wanting})
        for index in wanting:
            operators[index].reason = Reason("hint", hints.hint(index))
