"""What a format implements for `opmap fix`, as the module `formats/NAME/fixing/editor.py`.

Each function runs in a worker process, so arguments and results are files and picklable values. A draft is a model
in the workspace. An operator is known by an anchor: a name that stays the same while other operators are rewritten.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from opmap.reports.proofs import Comparison, Proof

MARK = "Written by opmap fix"  # a fixed model holds this text, so that a later `fix` may replace the file
NO_MATCH = Proof(failure="it no longer matches")  # as another rewrite has taken its operators

Anchors = dict[tuple[str, str], str]  # by an operator's function and id in a report
Sizes = Mapping[str, int]  # those that the build gives to symbolic dimensions


class Rewrite(NamedTuple):
    """A rule at one place where it matches."""

    rule: str
    summary: str  # what the operators become
    anchor: str  # of the operator whose results it replaces
    operators: tuple[str, ...]  # the anchors of all that matched
    kind: str  # the same for copies, which a compiler will most likely treat alike
    is_speculative: bool = False  # offered for operators that were not asked for, such as wasteful ones
    is_for_memory: bool = False  # it trades speed for memory; of the rules for one kind, the mildest comes first


class Applied(NamedTuple):
    proof: Proof  # if it failed, the model was not edited
    made: tuple[str, ...] = ()  # the anchors of the new operators


class Editor(Protocol):
    """All drafts of one model are in one folder, and may share files of weights."""

    def start(self, model: Path, draft: Path) -> Anchors:
        """Write the first draft, which has the model's operators under the same ids."""

    def propose(self, draft: Path, wanted: Collection[str], sizes: Sizes) -> list[Rewrite]:
        """The rewrites that match any wanted operator, and the speculative ones. The preferred come first."""

    def apply(self, draft: Path, rewrites: Sequence[Rewrite], new: Path, sizes: Sizes) -> tuple[Anchors, list[Applied]]:
        """Prove each rewrite, and write a new draft with those that hold. One that no longer matches fails too."""

    def compare(self, first: Path, draft: Path, rewritten: Collection[str], sizes: Sizes) -> Comparison:
        """Run a draft beside the first one, in which `rewritten` are the anchors that differ."""

    def save(self, model: Path, draft: Path, output: Path, sizes: Sizes) -> list[str]:
        """Write a draft as a model of its own, stored as `model` is, into an empty folder. Returns notes to show."""
