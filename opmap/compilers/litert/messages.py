"""The protocol buffers that benchmark_model writes. Their classes come only with the whole of LiteRT."""

from collections import defaultdict

from opmap.formats.protobuf import fields, packed
from opmap.inputs import Data


class Message:
    """Fields by their number. Every method raises WireError for damaged data."""

    def __init__(self, data: Data, start: int = 0, end: int | None = None) -> None:
        self._data = data
        self._spans = defaultdict[int, list[tuple[int, int]]](list)
        for number, _, content, stop in fields(data, start, len(data) if end is None else end):
            self._spans[number].append((content, stop))

    def messages(self, number: int) -> list["Message"]:
        return [Message(self._data, *span) for span in self._spans[number]]

    def text(self, number: int) -> str:
        return "".join([self._data[start:end].decode(errors="replace") for start, end in self._spans[number][-1:]])

    def numbers(self, number: int) -> list[int]:
        return [value for span in self._spans[number] for value in packed(self._data, *span)]

    def number(self, number: int) -> int:
        return (self.numbers(number) or [0])[-1]
