"""`opmap compile` for XNNPACK: load the model in LiteRT's interpreter, which applies that delegate by default."""

import msgspec

from opmap import formats
from opmap.compilers.litert import hook, interpreter
from opmap.errors import BuildError, OpmapError
from opmap.running.job import Job


def build(job: Job) -> None:
    if job.options:
        raise OpmapError("the target xnnpack takes no options after `--`; for other delegates, use `opmap run`")
    source = formats.read(job.source())
    mapping = interpreter.to_mapping(source, load(job.model))
    job.publish(mapping)
    if job.artifact_named or not job.wants_report:
        job.warn("XNNPACK compiles a model each time that it is loaded, so there is no compiled file to write")


def load(model: str) -> interpreter.Record:
    """Load a model as an application would. `interpreter.placements` tells from the result where its nodes run."""
    import ai_edge_litert
    from ai_edge_litert.interpreter import Interpreter

    try:
        loaded = Interpreter(model)
        own = loaded._interpreter.NumNodes()
        loaded.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise BuildError(f"LiteRT cannot load the model: {str(error).strip()}") from error
    native = loaded._interpreter
    record = hook.describe(native, [""] * own + [hook.DEFAULT] * (native.NumNodes() - own))
    return msgspec.convert(
        {**record, "package": ai_edge_litert.__name__, "version": ai_edge_litert.__version__}, interpreter.Record
    )
