"""The states that passes left modules in, as a tree: a script may compile several modules, or one in several ways."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from .layers import Noted, find_layers
from .outline import Outliner
from .record import FailedCheck, Record, Stage, Target

# These decide where operators run.
_PLACING = frozenset(["FuseOpsByPattern", "MergeCompositeFunctions", "RunCodegen", "LegalizeOps", "FuseOps", "FuseTIR"])
# From the first of these on, a function is a program for the virtual machine rather than a dataflow graph.
_FINALIZING = frozenset(
    ["CallTIRRewrite", "StaticPlanBlockMemory", "LowerAllocTensor", "LowerRuntimeBuiltin", "VMShapeLower"]
)
_PREPARING = ("ToNonDataflow", "RemovePurityChecking")


class State:
    """One module, as the pass `made_by` left it."""

    def __init__(
        self, module: Any, made_by: str, candidates: list[State], given: State | None, hashes: dict[int, int]
    ) -> None:
        self.module, self.functions, self.made_by = module, module.functions, made_by
        self._candidates, self._given, self._hashes = candidates, given, hashes
        self._placings = 0
        self._target: Any = None
        self._refusals: list[tuple[State | None, FailedCheck]] = []  # each with the state that it speaks of, if another

    def passed(self, name: str, target: Any, given: State, refusals: list[FailedCheck]) -> None:
        """Note a pass that ended in this state, whether or not it changed anything."""
        self._placings += name in _PLACING
        self._target = self._target if target is None else target
        self._refusals += [(None if given is self else given, refusal) for refusal in refusals]

    @cached_property
    def _parent(self) -> State | None:
        candidates, self._candidates = self._candidates, []
        if candidates == [self._given]:
            return self._given
        scores = [len(self._traits & other._traits) for other in reversed(candidates)]
        return candidates[-1 - scores.index(max(scores))] if any(scores) else self._given

    @cached_property
    def _traits(self) -> set[tuple[int, str]]:
        return {(variable, value.op) for value in self.outliner.outline.values for variable in value.variables}

    @cached_property
    def _relax(self) -> dict[str, Any]:
        return self._of_type("Function")

    @cached_property
    def _kernels(self) -> dict[str, int]:
        return {name: hash(function.body) for name, function in self._of_type("PrimFunc").items()}

    def _of_type(self, kind: str) -> dict[str, Any]:
        return {str(name.name_hint): each for name, each in self.functions.items() if type(each).__name__ == kind}

    @cached_property
    def outliner(self) -> Outliner:
        return Outliner(self._relax, self._hashes)

    @cached_property
    def _script(self) -> str:
        return str(self.module.script())

    def scripts(self) -> tuple[str, str]:
        """The text of the source, and of the last state that is a dataflow graph."""
        states = self.dataflow_lineage()
        return states[0]._script, states[-1]._script

    def lineage(self) -> list[State]:
        """From the source to this state."""
        states = [self]
        while parent := states[-1]._parent:
            states.append(parent)
        return states[::-1]

    @property
    def placings(self) -> int:
        """How many passes on the way here decide where operators run."""
        return sum(state._placings for state in self.lineage())

    @cached_property
    def _repeats_parent(self) -> bool:
        """Many passes rebuild what they do not change."""
        from tvm_ffi import structural_equal

        parent = self._parent
        if parent is None or parent._kernels != self._kernels or parent._relax.keys() != self._relax.keys():
            return False
        return all(structural_equal(function, parent._relax[name]) for name, function in self._relax.items())

    def dataflow_lineage(self) -> list[State]:
        """The lineage as far as the module is a dataflow graph."""
        states = self.lineage()
        end = next((n for n, state in enumerate(states) if n and state.made_by in _FINALIZING), len(states))
        while 1 < end < len(states) and states[end - 1].made_by in _PREPARING:
            end -= 1
        return states[:end]

    def record(self, noted: Noted) -> Record:
        from tvm import __version__

        states, whole = self.dataflow_lineage(), self.lineage()
        refusals: dict[State, list[FailedCheck]] = {}
        for state in states:
            for about, refusal in state._refusals:
                refusals.setdefault(about or state, []).append(refusal)
        stages: list[Stage] = []
        functions: dict[str, int] | None = None
        for state, following in zip(states, [*states[1:], None], strict=True):
            if following and following._repeats_parent and state._repeats_parent and state not in refusals:
                continue
            previous, functions = functions, {name: hash(function) for name, function in state._relax.items()}
            outline = None if functions == previous else state.outliner.outline
            stages.append(Stage(state.made_by, outline, state._kernels, refusals.get(state, [])))
        target = next((state._target for state in reversed(whole) if state._target is not None), None)
        layers = find_layers(noted, states[0].outliner) if noted else {}
        if target is None:
            return Record(stages, None, None, layers, __version__)
        host = None if target.host is None else _plain(target.host)
        if host is None and len(states) < len(whole) and target.kind.name not in ("llvm", "c"):
            host = Target("llvm", None)  # what a build gives a device that names no host
        return Record(stages, _plain(target), host, layers, __version__)


def _plain(target: Any) -> Target:
    models = [target.attrs.get(key) for key in ("arch", "mcpu", "mtriple")]
    return Target(str(target.kind.name), next((str(model) for model in models if model), None))
