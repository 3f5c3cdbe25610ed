"""An operator's name with the layer that it is in."""

from opmap.reports.layers import common_path, layer_path
from opmap.reports.model import Operator, Report
from opmap.reports.naming import has_functions, name_operator
from opmap.wording import shorten


def name_in_layer(report: Report, operator: Operator) -> str:
    """`CONV_2D %7 in stem/conv`."""
    return name_operator(operator, has_functions(report)) + within(report, [operator])


def within(report: Report, operators: list[Operator]) -> str:
    """The innermost layer around all of them, if there is one."""
    layer = "/".join(common_path([layer_path(operator) for operator in operators]))
    form = " ({})" if has_functions(report) else " in {}"  # after `in FUNCTION`
    return form.format(shorten(layer, 56)) if layer else ""
