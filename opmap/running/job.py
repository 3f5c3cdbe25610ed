"""What a builder is given. Its `build` runs in a child process, whose output goes to `Job.log`.

Returning is success. Raising OpmapError is bad usage or input. Raising BuildError or anything else, exiting with a
status or crashing is the compiler's failure.
"""

from dataclasses import replace
from pathlib import Path

import msgspec

from opmap.inputs import Input, open_input
from opmap.mapping import Mapping


class Job(msgspec.Struct, frozen=True):
    """One run of `opmap compile`."""

    model: str  # a plain file; the child has the user's working directory
    model_name: str  # what messages call it
    target: str
    options: tuple[str, ...]  # what followed `--`
    artifact_name: str
    workspace: str
    host_target: str | None = None
    wants_report: bool = False  # if not, a builder may skip the mapping; the artifact must be the same
    wants_artifact: bool = False  # if not, it is discarded, as in a search
    artifact_named: bool = False  # by the user, with -o
    needs_code: bool = True  # if not, an installation that lacks a code generator may stop after partitioning

    def changed(self, **fields: object) -> "Job":
        return msgspec.structs.replace(self, **fields)

    def make_folders(self) -> None:
        for folder in (self.folder, self.artifact.parent, self.beside(".any").parent):
            folder.mkdir(exist_ok=True)

    @property
    def folder(self) -> Path:
        """Scratch space, which is deleted afterwards."""
        return Path(self.workspace, "scratch")

    @property
    def artifact(self) -> Path:
        """Where to write the compiled model. On success, all files in its folder are moved to the user's."""
        return Path(self.workspace, "outputs", self.artifact_name)

    @property
    def log(self) -> Path:
        """The child's standard output and standard error. It is shown, unless a report is made without fault."""
        return Path(self.workspace, "compiler.log")

    @property
    def log_request(self) -> Path:
        """Touch it to have the log shown beside the listing too."""
        return Path(self.workspace, "show-log")

    @property
    def report(self) -> Path:
        return Path(self.workspace, "report.json")

    @property
    def warnings(self) -> Path:
        return Path(self.workspace, "warnings")

    def source(self) -> Input:
        """The model. A large one is mapped into memory, not read."""
        return replace(open_input(Path(self.model)), name=self.model_name)

    def beside(self, suffix: str) -> Path:
        """Where to write a file that the user gets only if the build fails: the artifact's name with this suffix."""
        return Path(self.workspace, "after-failure", self.artifact_name).with_suffix(suffix)

    def publish(self, mapping: Mapping) -> None:
        """Hand over the result. Call it once partitioning is known: the listing then survives a failure or a crash."""
        if self.wants_report:
            from opmap.analysis import analyse
            from opmap.outputs import write_file
            from opmap.reports.codec import to_json

            mapping.traits.host = mapping.traits.host or self.host_target
            mapping.record.build.model = mapping.record.build.model or Path(self.model).stem
            mapping.record.build.target = mapping.record.build.target or self.target
            write_file(self.report, to_json(analyse(mapping)))

    def warn(self, message: str) -> None:
        """Tell the user something on standard error, whatever the outcome."""
        with self.warnings.open("a", encoding="utf-8", errors="replace") as stream:
            print(message, file=stream)
