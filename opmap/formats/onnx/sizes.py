"""Symbolic sizes, as polynomials in unknowns: enough to cancel `batch*sequence` when a Reshape has a -1."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

_LONGEST = 12  # in terms and factors; a longer polynomial is replaced by a new unknown
_SERIALS = count(1)


class _Unknown(NamedTuple):
    serial: int  # 0 for a dimension of the model's inputs
    dimensions: tuple[str, ...]  # those that determine it; none if it depends on data


_Product = tuple[_Unknown, ...]  # sorted


@dataclass(frozen=True)
class Symbolic:
    """A size that is not known before the model runs."""

    terms: tuple[tuple[_Product, int], ...]  # sorted, each with its coefficient

    @property
    def unknowns(self) -> list[_Unknown]:
        return [unknown for product, _ in self.terms for unknown in product]

    @property
    def name(self) -> str | None:
        """In terms of the inputs' dimensions; None if those do not determine it."""
        if any(unknown.serial for unknown in self.unknowns):
            dimensions = _dimensions([self])
            return f"f({', '.join(dimensions)})" if dimensions else None
        texts = [
            "*".join([str(factor)] * (factor != 1 or not product) + [unknown.dimensions[0] for unknown in product])
            for product, factor in sorted(self.terms, key=lambda term: (term[1] < 0, not term[0]))
        ]
        return " + ".join(texts).replace("+ -", "- ").replace("- 1*", "- ")


Size = int | Symbolic


def dimension(name: str) -> Symbolic:
    return _single(_Unknown(0, (name,)))


def function_of(items: Iterable[object]) -> Symbolic:
    """A new size that follows, in some way, from the symbolic ones among the items; without any, from data."""
    return _single(_Unknown(next(_SERIALS), _dimensions(items)))


def add(*sizes: Size) -> Size:
    total: Counter[_Product] = Counter()
    for size in sizes:
        total.update(_terms(size))
    return _size(total)


def subtract(left: Size, right: Size) -> Size:
    return add(left, multiply(right, -1))


def multiply(*sizes: Size) -> Size:
    result: Size = 1
    for size in sizes:
        total: Counter[_Product] = Counter()
        for left, left_factor in _terms(result).items():
            for right, right_factor in _terms(size).items():
                total[tuple(sorted(left + right))] += left_factor * right_factor
        result = _size(total)
    return result


def divide(dividend: Size, divisor: Size) -> Size:
    """The quotient if the division is exact whatever the unknowns are, and else a new size."""
    terms, divisor_terms = _terms(dividend), _terms(divisor)
    if terms and divisor_terms:
        # If the quotient is one term, or the divisor is, then dividing by the divisor's longest term finds it.
        product, factor = max(divisor_terms.items(), key=lambda term: len(term[0]))
        quotient = {
            tuple((Counter(other) - Counter(product)).elements()): other_factor // factor
            for other, other_factor in terms.items()
            if Counter(product) <= Counter(other)
        }
        if multiply(result := _size(quotient), divisor) == dividend:
            return result
    return function_of((dividend, divisor)) if terms else 0


def _dimensions(items: Iterable[object]) -> tuple[str, ...]:
    sources = [unknown.dimensions for item in items if isinstance(item, Symbolic) for unknown in item.unknowns]
    return tuple(sorted(set().union(*sources))) if all(sources) else ()


def _single(unknown: _Unknown) -> Symbolic:
    return Symbolic((((unknown,), 1),))


def _terms(size: Size) -> dict[_Product, int]:
    return dict(size.terms) if isinstance(size, Symbolic) else {(): size} if size else {}


def _size(terms: dict[_Product, int]) -> Size:
    """Raises OverflowError for a number that no tensor of sizes holds."""
    kept = {product: factor for product, factor in terms.items() if factor}
    if any(factor.bit_length() > 64 for factor in kept.values()):
        raise OverflowError
    if not any(kept):
        return kept.get((), 0)
    size = Symbolic(tuple(sorted(kept.items())))
    return size if len(kept) + len(size.unknowns) <= _LONGEST else function_of([size])
