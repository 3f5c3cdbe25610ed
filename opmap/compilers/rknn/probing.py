"""The toolkit's answer to `opmap probe`: whether the layers that do a model's work are on the NPU."""

from opmap import formats
from opmap.compilers.rknn.driver import Conversion, for_part, load_toolkit
from opmap.compilers.rknn.options import parse_options
from opmap.errors import BuildError
from opmap.formats.operation import OPTIMISED_AWAY
from opmap.graph import HOST
from opmap.running.job import Job


class Prober:
    is_host = False

    def __init__(self, job: Job) -> None:
        self._chosen = parse_options(job)
        self.sizes = self._chosen.sizes
        load_toolkit()

    def refusal(self, job: Job) -> str | None:
        """Inserted layers do not count, since a model of one operator has them at both ends."""
        source = formats.read(job.source())
        mapping = Conversion(job, source, for_part(job, source, self._chosen)).mapping()
        if len(mapping.matches) < len(source.operators):
            raise BuildError("the toolkit's log does not show where it went")
        layers = [layer for found in mapping.matches.values() for layer in found.counterparts]
        if on_host := [layer for layer in layers if layer.placement.target == HOST]:
            return next((layer.refusal for layer in on_host if layer.refusal), "")
        return None if layers else OPTIMISED_AWAY
