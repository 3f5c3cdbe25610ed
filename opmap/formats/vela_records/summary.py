"""Vela's totals for a network: NAME_summary_CONFIG.csv, and the same figures, rounded, in its log."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from opmap.formats.vela_records.tables import RUN_END, Table
from opmap.inputs import Input
from opmap.mapping import Mapping, Overrun
from opmap.reports.model import Estimate, Weights
from opmap.wording import shorten

_HEADER = re.compile(r'^[^\n]{0,2000}accelerator_configuration[" ]*[,;\t]', re.MULTILINE | re.IGNORECASE)
_POOLS = {"sram": "sram", "dram": "dram", "on_chip_flash": "flash", "off_chip_flash": "flash"}
_USED = re.compile(r"Total (SRAM|DRAM|On-chip Flash|Off-chip Flash) used +(\d{1,12}\.\d+) KiB")
# Each line of a log's summary that has a figure which is read, and the form that it must have.
_FIGURES = (
    (re.compile(r"Total [\w -]{1,40} used\b.*"), _USED),
    (re.compile(r"Total cycles\b.*"), re.compile(r"Total cycles +\d{1,18} cycles")),
    (re.compile(r"Accelerator clock\b.*"), re.compile(r"Accelerator clock +\d{1,18} MHz")),
)
_ON_HOST = re.compile(r"CPU operators = (\d{1,9})")
_EXCEEDED = re.compile(r"arena memory area exceeded\. Target = (\d{1,18}) Bytes")
_SUMMARY_MARKS = ("Accelerator configuration", "Accelerator clock", "Design peak")
ALIGNMENT = 16  # of every allocation, and coarser than the hundredth of a KiB that the log rounds to


class Summary(NamedTuple):
    model: str
    target: str  # as --accelerator-config spells it
    options: dict[str, str]
    clock: float | None  # in Hz
    cycles: int | None  # Vela 4 and later print them only with --verbose-cycle-estimate
    memory: dict[str, int]  # bytes by pool, for the pools that are used, as Vela names them
    is_flash_sram: bool = False  # what Vela calls on-chip flash is a part of SRAM
    arena_pool: str = "sram"  # where the feature maps lie
    on_host: int | None = None  # the operators that stay there; only a log counts them
    traffic: tuple[tuple[str, int], ...] = ()  # the bytes read and written in one inference, by pool
    weights: Weights | None = None
    cache_size: int | None = None  # the SRAM that Vela was told to stay within


def has_summary(given: Input) -> bool:
    """Whether a file is the CSV table."""
    return "accelerator_configuration" in given.text[:4096].lower()


def read_summaries(given: Input) -> list[Summary]:
    """One for each network in a summary table or a log; none for any other file."""
    if has_summary(given) and (header := _HEADER.search(given.text)):
        return _from_table(Table(given, given.text[header.start() :]))
    runs = pairwise(given.text.split(f"{RUN_END} "))
    summaries = [found for before, run in runs if (found := _from_log(given, before, run))]
    if not summaries and sum(mark in given.text for mark in _SUMMARY_MARKS) > 1:
        raise given.error("its summary of the network was not understood; give Vela's NAME_summary_CONFIG.csv")
    return summaries


def add_summary(mapping: Mapping, summary: Summary) -> None:
    """If the summary has no cycles, an estimate that the mapping has from the layers gets its time."""
    options = {**summary.options, **mapping.record.build.options}
    mapping.record.build = replace(
        mapping.record.build, model=summary.model or None, target=summary.target, options=options
    )
    mapping.record.memory = dict(summary.memory)
    if summary.is_flash_sram:
        mapping.record.memory["sram"] = mapping.record.memory.get("sram", 0) + mapping.record.memory.pop("flash", 0)
    traffic: Counter[str] = Counter()
    for pool, moved in summary.traffic:
        traffic["sram" if pool == "flash" and summary.is_flash_sram else pool] += moved
    mapping.record.traffic, mapping.record.weights = dict(+traffic), summary.weights
    if summary.cache_size and (used := summary.memory.get("sram", 0)) > summary.cache_size:
        mapping.record.overrun = Overrun("sram", used, summary.cache_size, "--arena-cache-size")
    if cycles := summary.cycles or (mapping.record.estimate and mapping.record.estimate.cycles):
        mapping.record.estimate = Estimate(cycles, cycles * 1e6 / summary.clock if summary.clock else None)


def _from_table(table: Table) -> list[Summary]:
    pools = [f"{pool}_memory_used" for pool in _POOLS]
    columns = ("network", "accelerator_configuration", "system_config", "memory_mode", "core_clock", "cycles_total")
    speeds = ["sram_bandwidth", "on_chip_flash_bandwidth"]
    is_as_fast = set(speeds) <= set(table.header) and all(sram == flash for sram, flash in table.texts(*speeds))
    areas = table.texts("feature_map_storage_area") if "feature_map_storage_area" in table.header else []
    summaries = []
    for row, (model, target, system, mode, clock, cycles, *used) in enumerate(table.texts(*columns, *pools)):
        sizes = {pool: round(table.number(kib) * 1024) for pool, kib in zip(_POOLS, used, strict=True)}
        found = _summary(model, target, system, mode, table.number(clock), table.integer(cycles), sizes)
        found = _with_details(found, table, row)
        arena_pool = "dram" if ["DRAM"] in areas else "sram"
        summaries.append(found._replace(is_flash_sram=_is_flash_sram(mode, sizes, is_as_fast), arena_pool=arena_pool))
    if not summaries:
        raise table.given.error("Vela's summary has a header, and no figures")
    return summaries


def _with_details(summary: Summary, table: Table, row: int) -> Summary:
    """From the columns that some releases lack."""

    def figure(column: str, unit: int = 1) -> int:
        return max(round(unit * table.number(table.texts(column)[row][0])), 0) if column in table.header else 0

    original, encoded = figure("total_original_weights"), figure("total_npu_encoded_weights")
    return summary._replace(
        traffic=tuple((pool, figure(f"{area}_total_bytes")) for area, pool in _POOLS.items()),
        weights=Weights(original, encoded) if original and encoded else None,
        cache_size=figure("arena_cache_size", 1024),
    )


def _from_log(given: Input, before: str, run: str) -> Summary | None:
    """`run` starts with the summary. Its traffic and weights are left out, as they are rounded too coarsely."""

    def value(label: str, pattern: str = r"\S+") -> str:
        found = re.search(f"{label} +({pattern})", run)
        return found[1] if found else ""

    if not (target := value("Accelerator configuration")):
        return None
    for label, form in _FIGURES:
        if line := next((line for line in label.findall(run) if not form.match(line)), None):
            raise given.error(f"a line of Vela's summary was not understood: {shorten(' '.join(line.split()))}")
    sizes = {
        re.sub("[- ]", "_", pool.lower()): round(float(kib) * 1024 / ALIGNMENT) * ALIGNMENT
        for pool, kib in _USED.findall(run)
    }
    megahertz, cycles = (int(value(label, r"\d{1,18}") or 0) for label in ("Accelerator clock", "Total cycles"))
    if not sizes and re.search(r"(?:SRAM|DRAM|Flash)\b.{1,80}\d KiB", run):
        raise given.error("the memory in Vela's summary was not understood; give its NAME_summary_CONFIG.csv")
    if "cycles/batch" in run and "Total cycles" not in run:
        raise given.error("the cycles in Vela's summary were not understood; give its NAME_summary_CONFIG.csv")
    model, system, mode = run[:256].partition("\n")[0].strip(), value("System configuration"), value("Memory mode")
    # Vela prints the bandwidth only of a memory that it has traffic for.
    is_as_fast = value("Design peak On-chip Flash bandwidth") in ("", value("Design peak SRAM bandwidth"))
    found = _summary(model, target, system, mode, megahertz * 1e6, cycles, sizes)
    on_host = int(counted[1]) if (counted := _ON_HOST.search(run)) else None
    cache_size = int(exceeded[1]) if (exceeded := _EXCEEDED.search(before)) else None
    is_flash_sram = _is_flash_sram(mode, sizes, is_as_fast)
    return found._replace(is_flash_sram=is_flash_sram, on_host=on_host, cache_size=cache_size)


def _is_flash_sram(mode: str, sizes: dict[str, int], is_as_fast: bool) -> bool:
    """If a memory mode has the weights in SRAM, Vela renames that part "On-chip Flash" and gives it SRAM's bandwidth.

    Only that tells it from real on-chip flash in a mode of the user's own.
    """
    is_stock = mode == "Shared_Sram" or mode.startswith("Dedicated_Sram")
    return bool(sizes.get("on_chip_flash")) and (mode == "Sram_Only" or (is_as_fast and not is_stock))


def _summary(
    model: str, target: str, system: str, mode: str, clock: float, cycles: int, sizes: dict[str, int]
) -> Summary:
    memory: Counter[str] = Counter()
    for area, size in sizes.items():
        memory[_POOLS[area]] += size
    options = {name: value for name, value in (("system-config", system), ("memory-mode", mode)) if value}
    target = target.lower().replace("_", "-")
    return Summary(model, target, options, clock if clock >= 1 else None, cycles if cycles > 0 else None, dict(+memory))
