"""Keeping a search's models as a reproducer. They hold made-up weights, so that they can be passed on."""

import re
from pathlib import Path

from opmap.formats.examples import without_weights
from opmap.probing.results import Fix, Probe
from opmap.probing.search import Accepted, Search
from opmap.replacing import write_models

_LONGEST_STEM = 100


def save(folder: Path, probe: Probe, search: Search, accepted: list[Accepted]) -> list[Path]:
    """Write the operator and each fix. Returns the files left out because made-up weights change their verdict."""
    setup, original = search.trials.setup, without_weights(search.operation)
    variants = [original, *[search.variant(each.changes, original) for each in accepted]]
    verdicts = search.trials.run(((original, [variant]) for variant in variants), keeps=True)
    function = "" if probe.is_in_main else f"{probe.function}-"
    stem = re.sub("[^A-Za-z0-9-]", "_", f"{function}{probe.id}-{probe.op}")[:_LONGEST_STEM]
    owners: list[Probe | Fix] = [probe, *probe.fixes]
    left_out = []
    for number, (owner, verdict) in enumerate(zip(owners, verdicts, strict=True)):
        is_accepted = bool(number or probe.accepted_alone)
        ending = f"accepted-{number}" if number else "accepted" if is_accepted else "refused"
        path = folder / f"{stem}-{ending}{setup.variants.SUFFIX}"
        if verdict.model and (verdict.outcome == "accepted") == is_accepted:
            made = Path(setup.job.workspace, path.name)
            made.write_bytes(verdict.model)
            write_models({path: made}, [setup.job.model])
            owner.file = str(path)
        else:
            left_out.append(path)
    return left_out
