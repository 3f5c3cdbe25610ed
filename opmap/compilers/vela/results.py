"""The part of `opmap compile` that runs in opmap's own process, beside and after the driver's run of Vela."""

import re
import shutil
from pathlib import Path

from opmap.compilers.vela import MARK, collector
from opmap.compilers.vela.driver import RESULTS, take_own_options
from opmap.compilers.vela.output import CODE
from opmap.compilers.vela.records.reasons import read_errors
from opmap.errors import OpmapError
from opmap.formats import tflite
from opmap.inputs import read_text
from opmap.outputs import make_folder
from opmap.replacing import write_models
from opmap.running.captured import read_captures
from opmap.running.job import Job
from opmap.wording import count

_DEFAULT = re.compile(r"^Warning: No (system configuration|memory mode) specified\. Using a default of ([\w-]+)", re.M)
# Any warning but those about a default, and the reasons that the listing has.
_REMARK = re.compile(r"^(?:Warning|WARNING): (?!No .* specified\.|.*Placing on CPU)(.+)", re.M)
_MOST_REMARKS = 3


def check(job: Job) -> None:
    source = job.source()
    if CODE in tflite.read(source).custom:
        raise source.error("this model is already compiled; give the one that it was compiled from")


def finish(job: Job) -> None:
    results = job.folder / RESULTS
    if not results.exists():  # an option such as --list-config-files
        return
    for capture in read_captures(job.folder):
        try:
            job.publish(collector.collect(capture))
        except OpmapError as error:  # asking for a report never costs the build
            job.warn(str(error))
        else:
            _pass_on_remarks(job)
    _deliver(job, sorted(results.iterdir()), take_own_options(job)[0].output_dir)


def _pass_on_remarks(job: Job) -> None:
    """The listing stands in for Vela's log, which leaves these to be said."""
    if any(option.startswith(("--verbose", "--show", "--timing")) for option in job.options):
        job.log_request.touch()
        return
    log = read_text(job.log)
    for error in read_errors(log):
        job.warn(f"Vela: Error: {error}")
    if defaults := _DEFAULT.findall(log):
        assumed = " and ".join(f"the {what} {name}" for what, name in defaults)
        job.warn(f"Vela assumed {assumed}; give --config, --system-config and --memory-mode after `--`")
    remarks = list(dict.fromkeys(_REMARK.findall(log)))
    # The last are about the whole network, such as its memory; the first are often one an operator.
    for remark in remarks[-_MOST_REMARKS:]:
        job.warn(f"Vela: {remark}")
    if len(remarks) > _MOST_REMARKS:
        job.warn(f"Vela gave {count(len(remarks), 'such warning')}; --verbose shows all")


def _deliver(job: Job, files: list[Path], output_dir: Path | None) -> None:
    """With --output-dir, leave there what Vela would have. Otherwise keep all but the summary table."""
    if output_dir:
        make_folder(output_dir)
        copies = Path(shutil.copytree(job.folder / RESULTS, job.folder / "copies"))
        write_models({output_dir / file.name: copies / file.name for file in files}, [job.model], MARK)
    models = [file for file in files if file.suffix in (".tflite", ".npz")]
    summary = f"{Path(job.model).stem}_summary_"
    for file in files:
        if job.artifact_named and [file] == models:
            file.replace(job.artifact)
        elif not output_dir and not file.name.startswith(summary):
            file.replace(job.artifact.with_name(file.name))
