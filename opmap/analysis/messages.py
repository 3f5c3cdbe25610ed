"""A finding in words: one sentence of cause, and one of gain."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from opmap.analysis.flow import Flow
from opmap.analysis.gains import Estimator
from opmap.analysis.problems import Problem
from opmap.analysis.regions import TinyRegion
from opmap.analysis.sizes import UnknownSizes
from opmap.graph.analyses import grouped
from opmap.graph.vocabulary import total
from opmap.mapping import Mapping
from opmap.reports.labels import region_labels
from opmap.reports.model import Gain
from opmap.reports.naming import has_functions, name_operators
from opmap.reports.times import spell_time
from opmap.wording import count, percent, place_name, quantity, shorten, size

_MOST_NAMED = 3
_LONGEST_ASIDE = 100  # a longer reason from the compiler ends the message
_LONGEST_REASON = 600  # after which further sentences are left out
_SENTENCE_END = re.compile(r"(?<=[^\s.]\.)\s+(?=[A-Z])")
_PROBE = " `opmap probe` asks the compiler what it would accept."
_LONG_NAME = re.compile(r"[^\s()]{49,}")


class Writer:
    """Words the findings of one report."""

    def __init__(self, flow: Flow, mapping: Mapping, sizes: UnknownSizes, estimator: Estimator) -> None:
        self._flow, self._mapping, self._sizes, self._estimator = flow, mapping, sizes, estimator
        self._operators = flow.report.operators

    def problem(self, problem: Problem, gain: Gain | None) -> str:
        cause = problem.cause
        if "dynamic-shape" in problem.codes:
            sentence = self._symbolic_inputs(problem) if cause.kind == "inputs" else self._unknown_sizes(problem)
        elif cause.kind == "floats":
            sentence = f"Quantise this model: floating point keeps {self._held(cause.members)}{self._doubts(problem)}"
        else:
            sentence = self._refused(problem)
        message, root = f"{sentence}.{self._gain(gain, problem.fixed) if gain else ''}", cause.roots[0]
        if cause.kind == "operator" and (known := self._rewritable(cause.roots)):
            message += f" `opmap fix` has rewrites to try for {known}."
        if cause.kind in ("operator", "sizes") and len(reason := self._flow.compiler_reason(root)) > _LONGEST_ASIDE:
            return f"{message} The compiler says: {abridge(reason)}."
        is_guess = cause.kind == "operator" and (given := self._operators[root].reason) and given.kind == "hint"
        return message + _PROBE if is_guess and self._mapping.traits.can_probe else message

    def slow(self, index: int, cycles: int, whole: int) -> str:
        return (
            f"{self._name([index])} has no MACs, yet takes {quantity(cycles)} cycles on {self._flow.targets[index]} "
            f"({percent(cycles, whole)}, by the compiler's estimate). Shrink its input, or measure it on the host."
        )

    def tiny(self, regions: list[TinyRegion], members: Sequence[int], gain: Gain) -> str:
        first = regions[0].region
        where = self._label(first.name) if len(regions) == 1 else count(len(regions), "region")
        return (
            f"{self._name(members)} {_verb(members, 'is', 'are')} all that {first.target} does in {where}: about "
            f"{quantity(sum(each.work for each in regions))} operations for {size(gain.bytes)} moved. "
            f"Running {_verb(members, 'it', 'them')} on the host would save {count(gain.regions, 'round trip')}."
        )

    def split(self, indices: list[int], regions: set[str], gain: Gain) -> str:
        report = self._flow.report
        on_host = any(map(report.is_host, (p for index in indices for p in self._operators[index].placements)))
        return (
            f"{self._name(indices)} {_verb(indices, 'is', 'are')} split over {count(len(regions), 'region')}"
            f"{' and the host' * on_host}{self._why(indices[0])}. Estimated gain in one piece: {self._regions(gain)}."
        )

    def _rewritable(self, indices: Sequence[int]) -> str:
        """The kinds of these operators that `opmap fix` has a rule for, if opmap can build with this compiler."""
        known = self._mapping.source.rules.rewritable if self._mapping.traits.can_probe else ()
        return _some([op for op in dict.fromkeys(self._operators[index].op for index in indices) if op in known])

    def _refused(self, problem: Problem) -> str:
        flow, roots, islands = self._flow, problem.cause.roots, problem.islands
        place = place_name(flow.targets[roots[0]])
        if problem.cause.kind == "nothing":
            if time := self._estimator.time(roots):
                work = f"{_verb(roots, 'takes', 'take')} {spell_time(flow.report, time)}"
            else:
                work = f"{_verb(roots, 'does', 'do')} {self._macs(roots)}"
            return f"{self._name(roots)} {work} on {place}{self._why(roots[0])}"
        sentence = f"{self._name(roots)} {_verb(roots, 'is', 'are')} on {place}{self._why(roots[0])}"
        if islands:
            target, members, between = islands[0]
            if len(islands) == 1 and members.keys() != set(roots):
                sentence += f", in an island {self._ids(sorted(members))} that splits {target}"
            else:
                sentence += f" and {_verb(roots, 'splits', 'split')} {target}"
            if len(islands) > 1:
                sentence += f" in {len(islands):,} places"
            elif between:
                sentence += f" between {' and '.join(map(self._label, between))}"
        elif followers := len(problem.cause.members) - len(roots):
            sentence += f" and {_verb(roots, 'keeps', 'keep')} {followers:,} more there"
        if others := sorted(set(problem.roots) - set(roots)):
            sentence += f"; {self._name(others)} must be fixed too"
        return sentence

    def _symbolic_inputs(self, problem: Problem) -> str:
        mapping, cause = self._mapping, problem.cause
        declared = [node for nodes in mapping.source.inputs.values() for node in nodes]
        inputs = [node for node in declared if node.type and None in (node.type.shape or ())]
        names = list(dict.fromkeys(node.op for node in inputs))
        symbols = dict.fromkeys(symbol for node in inputs for symbol in node.symbols if symbol)
        if mapping.traits.fix_sizes and symbols:
            cure = (
                f"compile with `-- {' '.join(mapping.traits.fix_sizes.format(name=shlex.quote(s)) for s in symbols)}`"
            )
        else:
            cure = "export the model with fixed sizes"
        subject = f"The symbolic sizes of {_some(names) or 'the inputs'}"
        return f"{subject} keep {self._held([*cause.members, *cause.waiting])}; {cure}{self._doubts(problem)}"

    def _unknown_sizes(self, problem: Problem) -> str:
        cause = problem.cause
        inputs = ", once the inputs' sizes are fixed" if cause.needs else ""
        roots = cause.roots
        why = self._why(roots[0]) if self._flow.compiler_reason(roots[0]) else ""
        return (
            f"Sizes stop being known at {self._name(roots)}{why}, which {_verb(roots, 'keeps', 'keep')} "
            f"{self._held(cause.members)}{inputs}{self._doubts(problem)}"
        )

    def _held(self, indices: Sequence[int]) -> str:
        heavy = Counter(self._operators[index].op for index in indices if self._flow.is_heavy(index))
        among = f" ({', '.join(f'{number:,} {op}' for op, number in heavy.most_common(_MOST_NAMED))})"
        return f"{count(len(indices), 'operator')}{among if heavy else ''} on the host"

    def _doubts(self, problem: Problem) -> str:
        """The operators that a change to the whole model may not free, since they have a reason of their own."""
        cause, sizes = problem.cause, self._sizes
        shared = {index for members in problem.partners.values() for index in members}
        others = [
            root for other in problem.partners if other.kind == "operator" for root in other.roots if root in shared
        ]
        if cause.kind != "floats":
            others += [
                index
                for index in set(cause.members).difference(cause.roots, cause.folded)
                if self._flow.compiler_reason(index) and not sizes.is_blamed(index)
                if self._operators[index].op not in self._flow.offloaded_ops
            ]
        kinds = list(dict.fromkeys(self._operators[index].op for index in sorted(others)))
        return f" ({_some(kinds)} may still be refused)" if kinds else ""

    def _gain(self, gain: Gain, fixed: Sequence[int]) -> str:
        parts = [self._regions(gain)] if gain.regions > 0 else []
        if gain.bytes and gain.bytes > 0:
            parts.append(f"{size(gain.bytes)} less moved")
        if (times := self._estimator.times) and (time := self._estimator.time(fixed)):
            spelt = spell_time(self._flow.report, time)
            parts.append(f"{spelt} ({percent(time, times.whole)}) of measured time offloaded")
        if gain.macs:
            parts.append(f"{self._macs(fixed)} offloaded")
        elif gain.macs is None or not parts:
            parts.append(f"{count(len(fixed), 'operator')} offloaded")
        return f" Estimated gain: {', '.join(parts)}."

    def _regions(self, gain: Gain) -> str:
        before = len(self._flow.report.regions)
        return f"{count(before - gain.regions, 'region')} instead of {before:,}"

    def _macs(self, indices: Iterable[int]) -> str:
        macs = total([self._operators[index].macs for index in indices])
        if macs is None:
            return "an unknown number of MACs"
        return f"{quantity(macs)} MACs" + (f" ({percent(macs, self._all_macs)})" if self._all_macs else "")

    @cached_property
    def _all_macs(self) -> int | None:
        flow = self._flow
        heavy = [each for index, each in enumerate(self._operators) if each.macs != 0 and flow.is_heavy(index)]
        return total([operator.macs for operator in heavy if operator.status != "removed"])

    def _why(self, index: int) -> str:
        reason = self._operators[index].reason
        is_aside = len(self._flow.compiler_reason(index)) <= _LONGEST_ASIDE
        return f" ({reason.kind}: {abridge(reason.text)})" if reason and is_aside else ""

    def _name(self, indices: Sequence[int]) -> str:
        """`SIN %3, %10`, and with several types `COS %3 and SIN %4, %10`."""
        by_op = grouped(indices, lambda index: self._operators[index].op)
        if len(by_op) > 2:
            return f"{_some(list(by_op))} {self._ids(indices)}"
        return " and ".join(f"{shorten(op)} {self._ids(same)}" for op, same in by_op.items())

    def _ids(self, indices: Sequence[int]) -> str:
        return name_operators(map(self._operators.__getitem__, indices), _MOST_NAMED, self._has_functions)

    @cached_property
    def _has_functions(self) -> bool:
        return has_functions(self._flow.report)

    @cached_property
    def _labels(self) -> dict[str, str]:
        return region_labels(self._flow.report)

    def _label(self, region: str) -> str:
        return self._labels.get(region, region)


def abridge(reason: str) -> str:
    """A reason with long names shortened, and then as many whole sentences as fit; the first at any length."""
    first, *rest = _SENTENCE_END.split(_LONG_NAME.sub(lambda name: shorten(name[0]), reason))
    while rest and len(first) + len(rest[0]) < _LONGEST_REASON:
        first += f" {rest.pop(0)}"
    return f"{first} [...]" if rest else first.rstrip(".")


def _verb(subjects: Sequence[int], one: str, several: str) -> str:
    return one if len(subjects) == 1 else several


def _some(names: Sequence[str]) -> str:
    more = f" (+{len(names) - _MOST_NAMED:,} more)" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(shorten, names[:_MOST_NAMED])) + more
