"""The words in which a kernel's name lists its operators."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from opmap.graph import Graph, Node

EXIT = "return"  # the operator of a node that stands for one of the model's results
UNKNOWN = "?"  # a stretch of a name that spells no operator of the source

Words = tuple[str, ...]


class Expansion(NamedTuple):
    """Code that can take the place of an operator with the attributes in `when`. The last step is its first result."""

    steps: list[tuple[str, str, list[str]]]  # a result, an operator and its operands; "0" is the replaced one's first
    when: list[tuple[str, str]]  # attributes and their values; an attribute that is not printed counts as True


class KernelRules(NamedTuple):
    """How a compiler names kernels after their operators. A name is words between dots or underscores, numbered."""

    operators: frozenset[str]  # every operator of the format
    silent: frozenset[str]  # words that name no operator
    names: Mapping[str, tuple[str, ...]]  # the other names that an operator's kernel can have
    look_alikes: tuple[frozenset[str], ...]  # operators that can compile to the same code, and then share its name
    expansions: Mapping[str, list[Expansion]]
    unread: Mapping[str, int]  # an operator, to the operand that its kernel does not take as only the type matters


class Vocabulary:
    """The source's operators as kernels spell them: without numbers, and without words that name no operator."""

    def __init__(self, source: Graph, rules: KernelRules, others: Iterable[str] = ()) -> None:
        self._rules = rules
        self._spell, self._read_label = cache(self._spell_name), cache(self._read_both_ways)
        self._alike, self._read_operator = cache(self._spell_alike), cache(self._read_alone)
        self.insertable = self._spell_all(source.rules.insertable)
        parts = (op for expansions in rules.expansions.values() for each in expansions for _, op, _ in each.steps)
        calls = (node for node in source if node.kind in ("operator", "structure"))
        names = [*sorted({*others, *parts, *source.rules.insertable, EXIT}), *dict.fromkeys(map(_name, calls))]
        self.operators = {word: name for name in names for word in self._spell(name)}  # the source's own win
        self._longest = max((word.count("_") + 1 for word in self.operators), default=1)

    def spellings(self, node: Node) -> Words:
        """The words that can stand for a source operator."""
        return self._spell(_name(node))

    def look_alikes(self, node: Node) -> list[str]:
        """Return the words of operators whose kernel this one may share. It must keep its one tensor operand's type."""
        if not (alike := self._alike(node.op)):
            return alike
        types = {each: each.type for each in node.operands if not (each.kind == "constant" and each.op)}
        return alike if list(types.values()) in ([], [node.type]) or node.op in self._rules.unread else []

    def readings(self, call: Node) -> list[Words]:
        """Split a call's name into words. `conv2d_transpose` may be one operator or two, which gives two readings."""
        if call.kernel is None:
            return self._read_operator(call.op)
        return self._read_label(call.kernel.label)

    def _spell_alike(self, op: str) -> list[str]:
        return [word for ops in self._rules.look_alikes if op in ops for word in sorted(self._spell_all(ops))]

    def _read_alone(self, op: str) -> list[Words]:
        word = self._spell(op)[0]
        return [(word if word in self.operators else UNKNOWN,)]

    def _read_both_ways(self, label: str) -> list[Words]:
        """Split a name into the longest known words, and also into the shortest if that differs."""
        tokens, sizes = self._tokens(label), range(1, self._longest + 1)
        long, short = self._read(tokens, sizes[::-1]), self._read(tokens, sizes)
        return [long] if short == long or UNKNOWN in short else [long, short]

    def _read(self, tokens: list[str], sizes: range) -> Words:
        words: list[str] = []
        at = 0
        while at < len(tokens):
            size = next((size for size in sizes if "_".join(tokens[at : at + size]) in self.operators), 0)
            if size:
                words.append("_".join(tokens[at : at + size]))
            elif words[-1:] != [UNKNOWN]:
                words.append(UNKNOWN)
            at += size or 1
        return tuple(words)

    def _tokens(self, name: str) -> list[str]:
        tokens = [bare for token in re.split(r"[._]", name) if (bare := token.rstrip("0123456789"))]
        return [token for token in tokens if token not in self._rules.silent] or tokens

    def _spell_name(self, name: str) -> Words:
        return tuple(["_".join(self._tokens(each)) for each in (name, *self._rules.names.get(name, ()))])

    def _spell_all(self, names: Iterable[str]) -> set[str]:
        return {word for name in names for word in self._spell(name)}


def _name(node: Node) -> str:
    return node.kernel.label if node.kernel else node.op
