"""What `opmap probe` finds out about a model that does not build."""

from pathlib import Path

from opmap.errors import BuildError
from opmap.formats.scales import unusable_scales
from opmap.graph import Node
from opmap.probing.bisection import Bisection
from opmap.probing.results import Failure, Probe
from opmap.probing.survey import Survey
from opmap.progress import Progress
from opmap.replacing import write_models
from opmap.reports.roles import roles

_MOST_ALONE = 25  # operators of a pattern that are also compiled alone


def explain_failure(survey: Survey, error: BuildError, progress: Progress) -> tuple[Failure, list[Probe]] | None:
    """Narrow the failure, and probe the operators in it that fail alone. None if the model does not explain it."""
    setup, report = survey.trials.setup, survey.report
    failure = Failure(scales=unusable_scales(setup.job.source(), setup.job.model))
    indices = {(each.function, each.id): index for index, each in enumerate(report.operators)}
    kinds = roles(report)

    def working(nodes: list[Node]) -> list[int]:
        """Their indices in the report, without conversions."""
        return [index for node in nodes if kinds[index := indices[node.function, node.id]] == "operator"]

    with Bisection(setup.builder, setup.job, error, progress, survey.trials.timeout) as bisection:
        if not (culprit := bisection.run()):
            return (failure, []) if failure.scales else None
        failure.operators, failure.ops = [node.id for node in culprit.operators], [n.op for n in culprit.operators]
        failure.builds, failure.is_minimal = culprit.builds, culprit.is_minimal
        failure.folded = [report.operators[index].id for index in working(bisection.subgraphs.folding)]
        members = working(culprit.operators)
        causes = []
        if len(members) == 1 and not failure.scales:
            causes = [survey.twins_of(members[0])]
        elif 1 < len(members) <= _MOST_ALONE:
            causes, is_certain = survey.failing_alone(members)
            failure.needs_pattern = is_certain and not causes
        probes, _ = survey.run(causes, len(causes))
        if len(culprit.operators) == 1 and probes and probes[0].accepted_alone is False and probes[0].file:
            failure.file = probes[0].file
        elif survey.folder:
            progress.announce("Saving the subgraph")
            _save(bisection, failure, survey.folder / f"failing-subgraph{setup.variants.SUFFIX}", setup.job.model)
    return failure, probes


def _save(bisection: Bisection, failure: Failure, path: Path, model: str) -> None:
    """With made-up weights, unless only the model's own make it fail."""
    for made_up in (True, False):
        if files := bisection.reproducer(path.name, made_up):
            write_models({path.with_name(file.name): file for file in files}, [model])
            failure.file, failure.has_own_weights = str(path), not made_up
            return
