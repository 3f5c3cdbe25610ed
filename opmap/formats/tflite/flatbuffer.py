"""Just enough of the FlatBuffers encoding, with every offset checked.

The `flatbuffers` package checks none, and imports NumPy, which alone takes longer than a whole report.
"""

from struct import Struct, calcsize, error, unpack_from
from typing import Any
from zlib import crc32

from opmap.inputs import Data

_UNSIGNED = Struct("<I").unpack_from
_SIGNED = Struct("<i").unpack_from
_MOST_FIELDS = 17
_LARGEST = 2**31  # of a flatbuffer; a larger file has only weights after that
_SUMMED_BYTES = 2**16
_NO_FIELDS = (0,) * _MOST_FIELDS

# Where a table starts, and each field's offset from there; 0 for a field that is left out.
Table = tuple[int, tuple[int, ...]]
EMPTY: Table = (0, _NO_FIELDS)


class DamagedError(Exception):
    """The content cannot be a whole flatbuffer."""


class Flatbuffer:
    """Every method raises DamagedError rather than read outside the data."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self._layouts: dict[int, tuple[int, ...]] = {}
        # Tables may share vectors, so a small file could otherwise unfold without bound.
        self._budget = 4 * min(len(data), _LARGEST) + 2**20

    def root(self) -> Table:
        return self._table(0)

    def scalar(self, table: Table, field: int, code: str, default: Any = 0) -> Any:
        """`code` is the field's format for `struct`."""
        offset = table[1][field]
        try:
            return unpack_from(code, self.data, table[0] + offset)[0] if offset else default
        except error:
            raise self._outside(table[0]) from None

    def table(self, table: Table, field: int) -> Table:
        return self._table(table[0] + table[1][field]) if table[1][field] else EMPTY

    def tables(self, table: Table, field: int) -> list[Table]:
        start, length = self.span(table, field, 4)
        self.spend(4 * length)
        return [self._table(place) for place in range(start, start + 4 * length, 4)]

    def vector(self, table: Table, field: int, code: str = "i", most: int | None = None) -> tuple[Any, ...]:
        size = calcsize(code)
        start, length = self.span(table, field, size)
        if most is not None:
            length = min(length, most)
        self.spend(size * length)
        return unpack_from(f"<{length}{code}", self.data, start)

    def string(self, table: Table, field: int) -> str:
        start, length = self.span(table, field)
        self.spend(length)
        return self.data[start : start + length].decode(errors="replace")

    def checksum(self, table: Table, field: int) -> str:
        """Of the start of a vector of bytes, which can hold a whole compiled network. Empty if the vector is."""
        start, length = self.span(table, field)
        self.spend(length := min(length, _SUMMED_BYTES))
        return f"crc:{crc32(self.data[start : start + length]):08x}" if length else ""

    def span(self, table: Table, field: int, size: int = 1) -> tuple[int, int]:
        """Where a vector's elements start, and how many there are."""
        if not table[1][field]:
            return 0, 0
        place = table[0] + table[1][field]
        try:
            place += _UNSIGNED(self.data, place)[0]
            length = _UNSIGNED(self.data, place)[0]
        except error:
            raise self._outside(place) from None
        if place + 4 + size * length > len(self.data):
            raise self._outside(place)
        return place + 4, length

    def _table(self, place: int) -> Table:
        try:
            place += _UNSIGNED(self.data, place)[0]
            layout = place - _SIGNED(self.data, place)[0]
            if layout not in self._layouts:
                if layout < 0 or (size := unpack_from("<H", self.data, layout)[0]) < 4:
                    raise DamagedError(f"the table at byte {place:,} has no valid layout")
                fields = min(size // 2 - 2, _MOST_FIELDS)
                self._layouts[layout] = unpack_from(f"<{fields}H", self.data, layout + 4) + _NO_FIELDS[fields:]
        except error:
            raise self._outside(place) from None
        return place, self._layouts[layout]

    def spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise DamagedError("its tables overlap, and unfold to far more than the file holds")

    def _outside(self, place: int) -> DamagedError:
        return DamagedError(f"the data at byte {place:,} does not fit in the file's {len(self.data):,} bytes")
