"""The README's commands print what it says, and the manual's links lead somewhere."""

import re
import shlex

import pytest

from tests.support import EXAMPLES, ROOT

# A block of commands, and what the last one prints. There, `...` stands for any text.
SESSIONS = re.findall(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", (ROOT / "README.md").read_text())
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    ("commands", "shown"),
    [pytest.param(*s, marks=[pytest.mark.vela] * ("ethos-u55" in s[0]), id=str(i)) for i, s in enumerate(SESSIONS)],
)
def test_the_readme_s_commands(cli, tmp_path, commands, shown):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    printed = [cli(*shlex.split(arguments)).stdout for arguments in re.findall(r"\bopmap (.*)", commands)]
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in shown.splitlines()
    )
    assert re.fullmatch(pattern, printed[-1]), printed[-1]


def test_every_example_of_the_readme_is_run():
    assert len(SESSIONS) == (ROOT / "README.md").read_text().count("```text") > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
