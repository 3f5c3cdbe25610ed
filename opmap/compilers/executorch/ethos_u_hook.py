"""Captures what Vela records of each Ethos-U delegate. It imports nothing that the Arm back end has not."""

import json
import threading
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...capture.patching import wrap

if TYPE_CHECKING:
    from functools import partial

    from ...capture.captures import Captures

BACKEND = "executorch.backends.arm.ethosu.backend"
_KEEP_DATABASE = "--enable-debug-db"


class Delegates(threading.local):
    """`finished` has JSON for each delegate, which `ethos_u.Delegate` describes."""

    def __init__(self, captures: "Captures") -> None:
        self.captures = captures
        self.nodes: dict[str, Any] = {}  # of the delegate that is being written as TOSA, after the back end's passes
        self.finished: list[str] = []

    def install(self) -> None:
        wrap(import_module("executorch.backends.arm.tosa.backend"), "process_call_function", self._note, "executorch")
        wrap(import_module("ethosu.vela.vela"), "main", self._compile, "executorch")

    def take(self) -> list[str]:
        finished, self.finished, self.nodes = self.finished, [], {}
        return finished

    def _note(self, call: "partial[Any]") -> Any:
        with self.captures.guard():
            node = call.args[0]
            self.nodes[node.name] = [source.to_dict() for source in node.meta.get("from_node") or ()]
        return call()

    def _compile(self, call: "partial[Any]") -> Any:
        """Vela also writes its database, which is taken away again unless the user asked for it."""
        arguments = list(call.args[0] or ()) if call.args else []
        folder = next((word.partition("=")[2] for word in arguments[::-1] if word.startswith("--output-dir=")), None)
        model = next((Path(word) for word in arguments if word.endswith(".tosa")), None)
        if not (self.nodes and folder and model):
            return call()
        status = call.func([*arguments, _KEEP_DATABASE])
        with self.captures.guard():
            nodes, self.nodes = self.nodes, {}
            database = Path(folder, f"{model.stem}_debug.xml")
            summary = max(Path(folder).glob(f"{model.stem}_summary_*.csv"), key=lambda path: path.stat().st_mtime_ns)
            texts = {"database": database.read_text("utf-8"), "summary": summary.read_text("utf-8")}
            if _KEEP_DATABASE not in arguments:
                database.unlink()
            version = import_module("ethosu.vela").__version__
            self.finished.append(json.dumps({"vela": version, "nodes": nodes, "results": _results(model), **texts}))
        return status


def _results(model: Path) -> list[str]:
    """The name of each TOSA operator's first result. Vela numbers operators in this order."""
    graph = import_module("tosa.TosaGraph").TosaGraph.GetRootAs(model.read_bytes())
    if graph.RegionsLength() != 1:  # with control flow, Vela's numbers do not say which block they are of
        return []
    block = graph.Regions(0).Blocks(0)
    return [block.Operators(index).Outputs(0).decode() for index in range(block.OperatorsLength())]
