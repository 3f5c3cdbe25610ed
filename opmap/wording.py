"""Numbers and names as people read them, the same in every message and format."""

import re
import signal
from collections.abc import Iterable
from pathlib import PurePath

# Control characters, and the marks that reorder or break a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})", re.DOTALL)


def printable(text: str) -> str:
    """Text from a model, on one line and harmless to a terminal."""
    return text if text.isprintable() else _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_lines(lines: Iterable[str]) -> str:
    return "".join([printable(line) + "\n" for line in lines])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(part: float, whole: float) -> str:
    """A share that is 0% or 100% only when it is exactly so."""
    if not whole or not part:
        return "0%"
    rounded = round(100 * part / whole)
    if rounded == 0:
        return "<1%"
    return ">99%" if rounded == 100 and part < whole else f"{rounded}%"


def quantity(number: int | None) -> str:
    """1234567 as `1.2M`."""
    return _scaled(number, 1000, ("", "k", "M", "G", "T"))


def size(number: int | None) -> str:
    """A number of bytes."""
    return _scaled(number, 1024, (" B", " KiB", " MiB", " GiB", " TiB"))


def duration(microseconds: float) -> str:
    """`12.0 us`, `1.23 ms` or `4.50 s`."""
    if abs(microseconds) < 999.95:
        return f"{microseconds:.1f} us"
    return f"{microseconds / 1e3:.2f} ms" if abs(microseconds) < 999_995 else f"{microseconds / 1e6:,.2f} s"


def _scaled(number: int | None, base: int, units: tuple[str, ...]) -> str:
    if number is None:
        return "unknown"
    if abs(number) > 10**30:  # only a damaged shape gets here, and it would overflow a float
        return f"over 10^18{units[-1]}"
    power = next((at for at in range(len(units)) if round(abs(number) / base**at, 1) < base), len(units) - 1)
    return f"{number / base**power:.1f}{units[power]}" if power else f"{number}{units[0]}"


def cite(name: str) -> str:
    """An operator's id in a sentence. A bare index is written as in the listing."""
    return f"%{name}" if name.isdecimal() else name


def ranges(ids: Iterable[str], most: int | None = None) -> str:
    """Ids with their runs joined, as in `%5-%8, %13`; cut after `most` runs."""
    runs: list[list[str]] = []
    following = None
    for name in map(cite, ids):
        if name == following:
            runs[-1].append(name)
        else:
            runs.append([name])
        numbered = _NUMBERED.fullmatch(name)
        following = f"{numbered[1]}{int(numbered[2]) + 1}" if numbered else None
    shown = ", ".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs[:most])
    rest = sum(map(len, runs[most:])) if most else 0
    return f"{shown} and {rest:,} more" if rest else shown


def shorten(text: str, most: int = 48) -> str:
    """Text for a message, with its middle left out if it is long."""
    return text if len(text) <= most else f"{text[: most // 2]}...{text[-(most // 2 - 3) :]}"


def path_ends(files: list[str]) -> list[str]:
    """As little of each path's end as tells them apart."""
    paths = [PurePath(file).parts for file in files]
    depth = 1
    while len({path[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    return [str(PurePath(*path[-depth:])) for path in paths]


def place_name(target: str | None) -> str:
    return "the host" if target == "host" else str(target)


def ending(code: int) -> str:
    """How a process failed, to follow its name."""
    if code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"crashed with exception {code:#x}" if code >= 0xC0000000 else f"failed with status {code}"  # on Windows
