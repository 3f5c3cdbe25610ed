"""Finding the operators that a row speaks of."""

from collections import defaultdict
from difflib import get_close_matches

from opmap.compilers.table.sheet import Row
from opmap.graph import Graph, Node
from opmap.graph.analyses import grouped, producer
from opmap.wording import cite, ranges


class Names:
    def __init__(self, model: Graph) -> None:
        self._model = model
        self._by_id = grouped(model.operators, lambda node: node.id.removeprefix("%"))
        self._by_name = grouped(model.operators, lambda node: node.name or "")
        self._by_result = defaultdict[str, list[Node]](list)  # some compilers call an operator by its result
        self._taken: set[int] = set()
        for value in model:
            if value.tensor and producer(value).kind == "operator":
                self._by_result[value.tensor].append(producer(value))

    def find(self, row: Row) -> list[Node]:
        """One operator, with its inlined copies; or in Relay and Relax, all that came from the layer of that name.

        Returns nothing if the row names no operator, and raises if the model has none or several of that name.
        """
        either = row["operator"]
        number, name = (either, either) if either else (row["id"], "" if row["id"] else row["name"])
        if not (text := number or name):
            return []
        by_id = _in_function(self._by_id.get(number.removeprefix("%"), []), row)
        by_name = _in_function(self._by_name.get(name) or self._by_result.get(name, []), row) if name else []
        if by_id and by_name and not set(by_id) <= set(by_name):
            cause = f"'{text}' is the name of {cite(by_name[0].id)} and the id of another operator"
            raise row.error(f"{cause}; call the column `name` or `id`")
        if not (found := by_id or by_name):
            close = "".join(f"; did you mean '{other}'?" for other in get_close_matches(name, self._by_name, 1, 0.8))
            raise row.error(f"{self._model.origin} has no operator '{text}'{close if name else ''}")
        if len({node.function for node in found}) > 1:
            raise row.error(f"several functions have an operator '{text}'; add a column `function`")
        if by_id and len({node.line for node in found}) > 1:
            found = self._next_with_text(found, row)
        if len({node.id for node in found}) > 1 and found[0].tensor is not None:
            raise row.error(f"'{text}' is the name of {ranges([node.id for node in found], 4)}; give ids instead")
        if row.is_exported and row["op"] != found[0].op:
            raise row.error(f"{cite(text)} is {row['op']} here, but {found[0].op} in {self._model.origin}")
        return found

    def _next_with_text(self, nodes: list[Node], row: Row) -> list[Node]:
        """The branches of an `if` may reuse an id. Rows tell them apart by their text, and then by their order."""
        lines = sorted({node.line for node in nodes if self._model.lines[node.line].strip() == row["text"]})
        if not lines:
            raise row.error(f"several operators have the id '{nodes[0].id}'; add a column `text` with its source line")
        line = next((line for line in lines if line not in self._taken), lines[-1])
        self._taken.add(line)
        return [node for node in nodes if node.line == line]


def _in_function(nodes: list[Node], row: Row) -> list[Node]:
    return [node for node in nodes if row["function"] in ("", node.function)]
