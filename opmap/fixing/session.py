"""One run of `opmap fix`: check the request, search, and write the model."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from opmap import compilers, formats
from opmap.compilers.protocols import ProbingBuilder
from opmap.errors import OpmapError
from opmap.fixing.describing import Describer
from opmap.fixing.fitting import Budget, fit, price
from opmap.fixing.judging import Goal
from opmap.fixing.part_files import remove_stale_parts
from opmap.fixing.results import Fixed
from opmap.fixing.search import MOST_BUILDS, Search
from opmap.fixing.trials import Trial, Trials
from opmap.formats.editing import MARK
from opmap.formats.operation import UncutError
from opmap.formats.scales import unusable_scales
from opmap.graph import Graph
from opmap.inputs import open_input
from opmap.outputs import is_stream
from opmap.progress import Progress
from opmap.replacing import check_model, write_models
from opmap.reports.model import Report
from opmap.reports.options import secret_remover, secrets_in_arguments
from opmap.running.building import Source, file_name
from opmap.running.workspace import workspace
from opmap.wording import shorten

if TYPE_CHECKING:
    from opmap.fixing.cutting import Cutter, Parts

# For each format that has an editor, the modules which that needs, and the extra that installs them.
_NEEDS = {"onnx": (("onnx", "onnx_ir", "onnxscript", "onnxruntime"), "fix"), "tflite": (("ai_edge_litert",), "litert")}
_LONGEST_FAILURE = 300


class Request(NamedTuple):
    model: object
    target: str
    options: Sequence[str] = ()  # for the compiler
    output: Path | None = None  # a file or an existing folder; by default `NAME.fixed.EXT` in the working directory
    max_memory: Sequence[tuple[str, int]] = ()  # the most bytes for some pools
    cut: bool = False


def fix(request: Request, progress: Progress) -> Fixed:
    """Raises BuildError if the compiler fails, and no part of the model explains that."""
    source = Source.open(request.model)
    kind = formats.recognise(source.content)
    _check_format(source, kind)
    from opmap.fixing.cutting import Cutter  # it needs NumPy, which has come with the format's extra

    builder = compilers.builder_for(kind, request.target)
    inputs = [source.path] if source.path else []
    output = _output(request.output, f"{file_name(source.path).stem}.fixed.{kind.name}", inputs)
    if request.cut and is_stream(output):
        raise OpmapError(f"{output}: --cut writes several files, so it needs the name of a file")
    graph = formats.read(source.content)
    with workspace() as folder:
        job = source.job(builder, request.target, request.options, folder)
        with closing(Trials(kind.name, builder, job, progress)) as trials:
            cutter = Cutter(kind.name, trials, output) if request.cut else None
            result, best, made = _search(graph, trials, Budget(request.max_memory), cutter)
            if not made and (result.rewrites or result.sizes or result.options):
                (made := folder / "fixed").mkdir()
                result.notes += trials.save(best.draft, made / output.name)
            if made:
                files = {output.with_name(file.name): file for file in sorted(made.iterdir())}
                write_models(files, inputs, MARK.encode())
                result.notes += remove_stale_parts(output, files.keys(), inputs)
                result.output = str(output)
    return _redacted(result, request.options, folder)


def can_fix(format_name: str) -> bool:
    """Whether a format has an editor, and all that it needs is installed."""
    return format_name in _NEEDS and all(map(find_spec, _NEEDS[format_name][0]))


def _check_format(source: Source, kind: formats.Format) -> None:
    if kind.name not in _NEEDS:
        able = " and ".join(each.title for each in formats.FORMATS if each.name in _NEEDS)
        raise source.content.error(f"cannot fix {kind.title}; `opmap fix` works for {able}")
    modules, extra = _NEEDS[kind.name]
    if missing := [name for name in modules if not find_spec(name)]:
        raise OpmapError(f"fixing needs the module {missing[0]}; install it with: pip install 'opmap[{extra}]'")


def _output(given: Path | None, default_name: str, inputs: list[str]) -> Path:
    """Refuse another model's file now, and not after the search."""
    output = given / default_name if given and given.is_dir() else given or Path(default_name)
    check_model(output, inputs)
    if output.is_file() and output.stat().st_size and not re.search(MARK.encode(), open_input(output).data):
        raise OpmapError(f"{output}: `opmap fix` did not make it, so it is not replaced; choose another name")
    return output


def _search(source: Graph, trials: Trials, budget: Budget, cutter: Cutter | None) -> tuple[Fixed, Trial, Path | None]:
    """The result, the best build, and the folder of its parts if it was cut."""
    start = trials.start()
    goal = Goal(start.report)
    result = Fixed(compiler=trials.builder.title, target=trials.job.target, before=start.report)
    if start.failure:
        result.failure = shorten(str(start.failure).splitlines()[0], _LONGEST_FAILURE)
    if start.report and start.report.regions:
        budget.check(start.report)
    search = Search(trials, goal, start)
    best, result.comparison = search.run()
    if parts := cutter and _cut(cutter, trials, budget, best, start, result):
        best = parts.trial
    elif budget.sizes:
        best = _within_budget(trials, budget, best, start, result)
    describer = Describer(source, trials, start, search.moves.tried, isinstance(trials.builder, ProbingBuilder))
    result.rewrites, result.builds = list(describer.rewrites(best)), trials.builds
    result.after = parts.report if parts else best.report
    result.options = list(best.job.options[len(trials.job.options) :])
    if result.after:
        result.price = price(start.report, result.after) if start.report else {}
        if result.after.build:
            result.after.build.model = Path(trials.job.model).stem
        symbols = {name for inputs in source.inputs.values() for each in inputs for name in each.symbols}
        result.sizes = {name: size for name, size in trials.editor.sizes.items() if name in symbols}
        result.left = [] if parts else list(describer.left_on_host(best, goal))
        result.notes += describer.declined(search.declined, best)
        result.notes += _advice(result.after, best is start and not parts, bool(cutter))
    else:
        result.left = list(describer.left_failing(search.furthest if search.furthest.failure else start))
        result.notes += unusable_scales(trials.job.source(), trials.job.model)  # no exact rewrite mends one
        if start.failure and not (result.notes or trials.culprits(start)):
            raise start.failure
    if search.is_cut_short:
        result.notes.append(f"The search stopped after {MOST_BUILDS} builds. Run `opmap fix` on its result to go on.")
    return result, best, parts.folder if parts else None


def _advice(report: Report, has_source_ids: bool, was_cut_tried: bool) -> Iterator[str]:
    for finding in report.findings:
        if finding.code == "dynamic-shape" and has_source_ids:
            yield finding.message
        elif finding.code == "cut" and not was_cut_tried:
            yield "With --cut, one region would hold nearly all the MACs, and the host the rest in files of its own."


def _cut(cutter: Cutter, trials: Trials, budget: Budget, best: Trial, start: Trial, result: Fixed) -> Parts | None:
    """A budget is then for the accelerator's part."""
    try:
        parts = cutter.cut(list(dict.fromkeys([best, start])), budget)
    except UncutError as error:
        result.notes.append(f"The model was not cut: {error}.")
        return None
    if parts.trial is not best:
        result.comparison = trials.compare(parts.trial.draft) if parts.trial.draft.proofs else None
    result.parts, result.joined, result.breaches = parts.parts, parts.comparison, budget.breaches(parts.report)
    result.notes += parts.notes
    return parts


def _within_budget(trials: Trials, budget: Budget, best: Trial, start: Trial, result: Fixed) -> Trial:
    """No speed is given up for a budget that is missed all the same."""
    if best.report:
        budget.check(best.report)
    nearest = fit(trials, budget, list(dict.fromkeys([best, start])))
    if not budget.excess(nearest.report):
        is_new = nearest.draft.plan not in (best.draft.plan, start.draft.plan)
        comparison = trials.compare(nearest.draft) if is_new else result.comparison if nearest.draft.proofs else None
        if not (comparison and comparison.verdict == "different"):
            result.comparison = comparison
            return nearest
        nearest = best
    result.breaches = budget.breaches(nearest.report)
    if nearest.report and budget.excess(nearest.report) < budget.excess(best.report):
        result.notes.append(f"To get that build, ask for {budget.reached(nearest.report)}.")
    return best


def _redacted(result: Fixed, options: Sequence[str], folder: Path) -> Fixed:
    """Take secrets and the workspace's path out of the compiler's words. The reports have none."""
    without_secrets = secret_remover(secrets_in_arguments(options))

    def clean(text: str) -> str:
        return re.sub(rf"{re.escape(str(folder))}\S*[/\\]", "", without_secrets(text))

    result.failure = result.failure and clean(result.failure)
    for each in result.left:
        each.advice = clean(each.advice)
    return result
