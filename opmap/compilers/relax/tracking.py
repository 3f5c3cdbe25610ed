"""`opmap.track`: follow each call of a Relax module through TVM's passes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opmap.analysis import analyse
from opmap.compilers.relax.history import History
from opmap.compilers.relax.layers import Noted
from opmap.compilers.relax.mapping import map_history
from opmap.compilers.relax.recorder import Recorder, is_supported
from opmap.compilers.relax.states import State
from opmap.errors import OpmapError
from opmap.graph import Step
from opmap.reports.model import Report
from opmap.reports.naming import find_operators


@contextmanager
def track() -> Iterator["Tracker"]:
    """Record what the Relax passes that this thread runs inside the block make of each call.

    The passes, their PassContext and the module that comes out are as they would be without it.
    """
    try:
        import tvm.relax  # noqa: F401
    except ImportError as error:
        raise OpmapError("tracking needs TVM with Relax; install it with: pip install 'opmap[tvm]'") from error
    if not is_supported():
        raise OpmapError("this TVM is too old to be tracked; install a newer one with: pip install 'opmap[tvm]'")
    results: list[State] = []
    recorder = Recorder(results.append)
    recorder.start()
    try:
        yield Tracker(results, recorder.layers)
    finally:
        recorder.stop()


class Tracker:
    """Answers for the module that was compiled last in the block, from the first pass that was given it."""

    def __init__(self, results: list[State], layers: Noted) -> None:
        self._results, self._layers = results, layers
        self._followed: tuple[int, State, History] | None = None
        self._report: Report | None = None

    def get_fusion_map(self) -> dict[Any, list[Any]]:
        """Each `relax.Call` of a fused function, in program order, to the calls of the source module that it holds.

        A fused function is a region, a composite or a primitive function, or the PrimFunc or external function that it
        has become. Only the outermost call counts, and each call site has its own entry.
        """
        state, history = self._follow()
        states = state.dataflow_lineage()
        source, final = states[0].outliner, states[-1].outliner
        members: dict[int, list[int]] = {}
        for a, course in history.courses.items():
            for b in course.fate.became if course.fate and not course.fate.vague else ():
                members.setdefault(b, []).append(a)
        found: dict[Any, set[int]] = {}
        for b, originals in sorted(members.items()):
            fused = len(originals) > 1 or history.courses[originals[0]].was_fused
            if b in final.fused_calls or (fused and history.final[b].kind == "opaque"):
                found.setdefault(final.fused_calls.get(b, final.calls[b]), set()).update(originals)
        return {call: list({source.calls[a]: None for a in sorted(originals)}) for call, originals in found.items()}

    def report(self) -> Report:
        """Where each source operator went, with its trail."""
        state, history = self._follow()
        if self._report is None:
            mapping = map_history(history, state.scripts())
            if any(other.placings for other in set(self._results).difference(state.lineage())):
                mapping.record.notes.append("The block compiled more than one module; this report is of the last.")
            self._report = analyse(mapping)
        return self._report

    def trace(self, operator: str) -> list[Step]:
        """Each pass that changed a source operator, and into what. `operator` is `ID` or `FUNCTION:ID`."""
        found = find_operators(self.report(), operator)
        if len(found) > 1:
            choices = ", ".join(f"{each.function}:{each.id}" for each in found)
            raise OpmapError(f"several operators are called {operator}; name one of {choices}")
        return list(found[0].trail)

    def _follow(self) -> tuple[State, History]:
        if not self._results:
            raise OpmapError("no pass has run on a Relax module inside `with opmap.track():`")
        if self._followed is None or self._followed[0] != len(self._results):
            state = next((state for state in reversed(self._results) if state.placings), self._results[-1])
            self._followed, self._report = (len(self._results), state, History(state.record(self._layers))), None
        return self._followed[1:]
