"""One run of `opmap fix`: check the request, search, and write the model."""

import re
from collections.abc import Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from opmap import compilers, formats
from opmap.compilers.protocols import ProbingBuilder
from opmap.errors import OpmapError
from opmap.fixing.describing import Describer
from opmap.fixing.fitting import Budget, fit, price
from opmap.fixing.judging import Goal
from opmap.fixing.results import Fixed
from opmap.fixing.search import MOST_BUILDS, Search
from opmap.fixing.trials import Trial, Trials
from opmap.formats.editing import MARK
from opmap.formats.scales import unusable_scales
from opmap.graph import Graph
from opmap.inputs import open_input
from opmap.progress import Progress
from opmap.replacing import check_model, write_models
from opmap.reports.options import secret_remover, secrets_in_arguments
from opmap.running.building import Source, file_name
from opmap.running.workspace import workspace
from opmap.wording import shorten

# For each format that has an editor, the modules which that needs, and the extra that installs them.
_NEEDS = {"onnx": (("onnx", "onnx_ir", "onnxscript", "onnxruntime"), "fix"), "tflite": (("ai_edge_litert",), "litert")}
_LONGEST_FAILURE = 300


class Request(NamedTuple):
    model: object
    target: str
    options: Sequence[str] = ()  # for the compiler
    output: Path | None = None  # a file or an existing folder; by default `NAME.fixed.EXT` in the working directory
    max_memory: Sequence[tuple[str, int]] = ()  # the most bytes for some pools


def fix(request: Request, progress: Progress) -> Fixed:
    """Raises BuildError if the compiler fails, and no part of the model explains that."""
    source = Source.open(request.model)
    kind = formats.recognise(source.content)
    _check_format(source, kind)
    builder = compilers.builder_for(kind, request.target)
    inputs = [source.path] if source.path else []
    output = _output(request.output, f"{file_name(source.path).stem}.fixed.{kind.name}", inputs)
    graph = formats.read(source.content)
    with workspace() as folder:
        job = source.job(builder, request.target, request.options, folder)
        with closing(Trials(kind.name, builder, job, progress)) as trials:
            result, best = _search(graph, trials, Budget(request.max_memory))
            if result.rewrites or result.sizes or result.options:
                (made := folder / "fixed").mkdir()
                result.notes += trials.save(best.draft, made / output.name)
                files = {output.with_name(file.name): file for file in sorted(made.iterdir())}
                write_models(files, inputs, MARK.encode())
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


def _search(source: Graph, trials: Trials, budget: Budget) -> tuple[Fixed, Trial]:
    start, goal = trials.start(), Goal()
    result = Fixed(compiler=trials.builder.title, target=trials.job.target, before=start.report)
    if start.failure:
        result.failure = shorten(str(start.failure).splitlines()[0], _LONGEST_FAILURE)
    if start.report and start.report.regions:
        budget.check(start.report)
    search = Search(trials, goal, start)
    best, result.comparison = search.run()
    if budget.sizes:
        best = _within_budget(trials, budget, best, start, result)
    describer = Describer(source, trials, start, search.moves.tried, isinstance(trials.builder, ProbingBuilder))
    result.rewrites, result.after, result.builds = list(describer.rewrites(best)), best.report, trials.builds
    result.options = list(best.job.options[len(trials.job.options) :])
    if best.report:
        result.price = price(start.report, best.report) if start.report else {}
        if best.report.build:
            best.report.build.model = Path(trials.job.model).stem
        symbols = {name for inputs in source.inputs.values() for each in inputs for name in each.symbols}
        result.sizes = {name: size for name, size in trials.editor.sizes.items() if name in symbols}
        result.left = list(describer.left_on_host(best, goal))
        if best is start:  # a draft's findings have other ids
            result.notes += [each.message for each in best.report.findings if each.code == "dynamic-shape"]
    else:
        result.left = list(describer.left_failing(search.furthest if search.furthest.failure else start))
        result.notes += unusable_scales(trials.job.source(), trials.job.model)  # no exact rewrite mends one
        if start.failure and not (result.notes or trials.culprits(start)):
            raise start.failure
    if search.is_cut_short:
        result.notes.append(f"The search stopped after {MOST_BUILDS} builds. Run `opmap fix` on its result to go on.")
    return result, best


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
