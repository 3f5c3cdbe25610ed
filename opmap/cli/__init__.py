"""The `opmap` command: parse, call the API, print."""

import gc
import sys
from importlib import import_module

from opmap.cli.common import app, discard_output, warn
from opmap.errors import OpmapError

__all__ = ["app", "main"]

for _module in (
    "report",
    "compile",
    "compare",
    "probe",
    "fix",
):  # each adds its commands, in the order that --help shows
    import_module(f"{__name__}.{_module}")


def main() -> None:
    # Graphs are large and have no garbage; collecting would take a third of the time.
    gc.disable()
    try:
        app(prog_name="opmap")
    except OpmapError as error:
        warn(f"error: {error}")
        sys.exit(error.status)
    except OSError as error:  # such as typer's, when it writes the help
        warn(f"error: {error}")
        discard_output()
        sys.exit(2)
    except MemoryError:
        warn("error: out of memory")
        sys.exit(2)
    finally:
        gc.freeze()  # or Python collects all modules' objects on its way out
