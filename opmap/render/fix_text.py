"""What `opmap fix` did, as text and as Markdown."""

from collections.abc import Iterator

from opmap.fixing.results import Fixed, Left, Part, Rewritten
from opmap.graph.vocabulary import total
from opmap.render import markdown
from opmap.reports.model import Report
from opmap.reports.proofs import Comparison, Proof
from opmap.wording import count, percent, printable_lines, quantity, ranges, shorten, size

_MOST_OPS, _MOST_RUNS, _MOST_LEFT, _MOST_TENSORS = 6, 4, 10, 12


def to_text(result: Fixed) -> str:
    lines = [headline(result)]
    if rows := figures(result):
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", *(f"  {a:<{widths[0]}}  {b:>{widths[1]}}  {c:>{widths[2]}}" for a, b, c in rows)]
    for title, entries in sections(result):
        lines += ["", f"{title}:"]
        for operators, first, second in entries:
            lines += [f"  {operators}: {first}", f"    {second}"]
    closing = list(closing_lines(result))
    return printable_lines([*lines, *[""] * bool(closing), *closing])


def to_markdown(result: Fixed) -> str:
    lines = [f"**{markdown.escape(headline(result))}**"]
    if rows := figures(result):
        lines += ["", *markdown.table(rows[0], [list(map(markdown.escape, row)) for row in rows[1:]], figures=True)]
    for title, entries in sections(result):
        lines += ["", f"{title}:", ""]
        lines += [f"- {markdown.code(ops)}: {markdown.escape(f'{first} {second}')}" for ops, first, second in entries]
    for line in closing_lines(result):
        lines += ["", markdown.escape(line)]
    return "\n".join(markdown.fitted(lines, markdown.LONGEST, "line")) + "\n"


def headline(result: Fixed) -> str:
    if result.output:
        applications = sum(each.applications for each in result.rewrites)
        changes = [count(applications, "rewrite")] * bool(applications) + ["static sizes"] * bool(result.sizes)
        if result.parts:
            rewritten = f", with {' and '.join(changes)}" * bool(changes)
            hosts = count(len(result.parts) - 1, "part")
            return f"Wrote {result.output} for {result.target}{rewritten}, and {hosts} for the host."
        if not changes:
            return f"Wrote {result.output} unchanged: the compiler's options keep the budget on {result.target}."
        return f"Wrote {result.output}, with {' and '.join(changes)} for {result.target}."
    if result.failure:
        return f"Nothing written: no exact rewrite makes the model build for {result.target}."
    if result.left or result.breaches:
        aim = "keeps the budget" if result.breaches else "improves the build"
        return f"Nothing written: no exact rewrite {aim} for {result.target}."
    return f"Nothing to fix: {result.compiler} refused no operator for {result.target}."


def figures(result: Fixed) -> list[tuple[str, str, str]]:
    """A table with its heading, or nothing if no model was written."""
    if not result.output:
        return []
    before, after = _figures(result.before), _figures(result.after)
    rows = [(name, before.get(name, "-"), value) for name, value in after.items()]
    return [
        ("", "before", "accelerator's part" if result.parts else "after"),
        *[("build", "fails", "passes")] * bool(result.failure),
        *rows,
    ]


def _figures(report: Report | None) -> dict[str, str]:
    if not report:
        return {}
    statuses = [operator.status for operator in report.operators]
    found = {"regions": f"{len(report.regions):,}", "host operators": f"{statuses.count('host'):,}"}
    if "unknown" in statuses:
        found["unknown operators"] = f"{statuses.count('unknown'):,}"
    if report.estimate:
        found["cycles (estimate)"] = quantity(report.estimate.cycles)
    return found | {pool: size(used) for pool, used in report.memory.items()}


def sections(result: Fixed) -> Iterator[tuple[str, list[tuple[str, str, str]]]]:
    """Each title, with entries of some operators and two sentences about them."""
    if result.rewrites:
        yield "Rewritten", [(_operators(each), _change(each), _proof(each)) for each in result.rewrites]
    if result.parts:
        yield (
            "Parts, to run in this order",
            [(each.file, _work(each, result.parts), _tensors(each)) for each in result.parts],
        )
    if result.left:
        entries = [(_operators(each), f"{each.reason.rstrip('.')}.", each.advice) for each in result.left[:_MOST_LEFT]]
        yield "Left on the host" if result.after else "Left", entries


def closing_lines(result: Fixed) -> Iterator[str]:
    if rest := result.left[_MOST_LEFT:]:
        yield f"--format json lists {count(len(rest), 'more cause')}."
    if result.failure and not result.output:
        yield result.failure
    if result.price:
        yield f"The price: {', '.join(f'{_percent(share)} more {name}' for name, share in result.price.items())}."
    if result.comparison:
        yield _comparison(result.comparison)
    if result.joined:
        yield _joined(result.joined)
    if result.sizes:
        sizes = ", ".join(f"{shorten(name)}={number}" for name, number in result.sizes.items())
        yield f"The sizes that were given are now part of the model, which takes no others: {sizes}."
    if result.options:
        yield f"Give the compiler these options too: {' '.join(result.options)}"
    yield from result.breaches
    yield from result.notes


def _work(part: Part, parts: list[Part]) -> str:
    work = count(part.operators, "operator")
    if part.macs and (whole := total([each.macs for each in parts])):
        work += f", {quantity(part.macs)} MACs ({percent(part.macs, whole)})"
    return f"{work}, on the {'accelerator' if part.role == 'accelerator' else 'host'}."


def _tensors(part: Part) -> str:
    """Names are whole, since a program joins the parts by them."""

    def listed(names: list[str]) -> str:
        return ", ".join(names[:_MOST_TENSORS] or ["nothing"]) + f" and {len(names) - _MOST_TENSORS:,} more" * bool(
            names[_MOST_TENSORS:]
        )

    return f"Reads {listed(part.inputs)}. Gives {listed(part.outputs)}."


def _joined(found: Comparison) -> str:
    if found.verdict == "equal":
        return f"The parts on the CPU, joined by tensor names: {_agreement(found.proof)}."
    failure = shorten(" ".join((found.proof.failure or "").split()), 200)
    cause = f"does not run on made-up inputs ({failure})" if failure else "gives other results in each run"
    return f"The parts hold the model's own operators, but were not compared with it, as it {cause}."


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def _operators(entry: Rewritten | Left) -> str:
    ops = [*map(shorten, entry.ops[:_MOST_OPS]), *["..."] * (len(entry.ops) > _MOST_OPS)]
    return f"{', '.join(ops)} {ranges(entry.ids, _MOST_RUNS)}"


def _change(entry: Rewritten) -> str:
    return f"{'then a part of that: ' * entry.is_follow_up}{entry.summary} [{entry.rule}]."


def _proof(entry: Rewritten) -> str:
    each = f"each of {entry.applications:,} " * (entry.applications > 1)
    return f"Proof: {each}{_agreement(entry.proof)}."


def _agreement(proof: Proof) -> str:
    closeness = f"within {proof.error:.0e} (tolerance {proof.tolerance:.0e})" if proof.error else "identical"
    if proof.values:
        return f"{closeness} for all {proof.values:,} values, and on {count(proof.inputs, 'input')}"
    return f"{closeness} on {count(proof.inputs, 'input')}"


def _comparison(found: Comparison) -> str:
    rest = "The result rests on the proof of each rewrite."
    if found.verdict == "equal":
        return f"Whole model on the CPU: {_agreement(found.proof)}."
    if found.verdict == "unstable":
        return f"The whole models cannot be compared: the original is unstable under a tiny change of input. {rest}"
    if found.verdict == "not run":
        cause = shorten(" ".join((found.proof.failure or "").split()), 200)
        return f"The whole models were not compared: the original does not run on made-up inputs ({cause}). {rest}"
    return "The rewrites that helped changed the whole model's results, so they were taken back."
