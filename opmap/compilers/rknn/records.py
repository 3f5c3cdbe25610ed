"""`opmap report MODEL` with the toolkit's log, or with only a profile."""

from opmap.compilers.rknn import log, profile
from opmap.compilers.rknn.matching import match
from opmap.errors import NoPlacementsError, OtherBuildError
from opmap.graph import Graph
from opmap.inputs import Input
from opmap.mapping import Mapping


def place(source: Graph, files: list[Input]) -> Mapping:
    """Of several builds, the last one that fits the model best counts."""
    files = list({given.text: given for given in files if log.recognises(given)}.values())  # it may be both kinds
    builds = log.read_logs(files) or [
        log.Log(given, table.layers) for given in files for table in profile.timed_tables(given)[:1]
    ]
    if not builds:
        raise NoPlacementsError(
            f"{files[0].name}: has no table of layers. Build with RKNN(verbose=True), and save both output streams, "
            "as in `python convert.py > build.log 2>&1`: `verbose_file` lacks the table, and so does a failed build"
        )
    fitting, errors = dict[log.Log, Mapping](), list[OtherBuildError]()
    for build in reversed(builds):
        try:
            fitting[build] = match(source, build)
        except OtherBuildError as error:
            errors.append(error)
    if not fitting:
        raise errors[0]
    best = min(fitting, key=lambda build: (len(fitting[build].mismatches), -len(fitting[build].matches)))
    if len(fitting) > 1:
        fitting[best].record.notes.append(log.which_build(best, [*reversed(fitting)]))
    return fitting[best]
