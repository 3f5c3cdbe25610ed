"""Pipes, terminals, locales and disks."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest

import opmap
from tests.benchmarks.relay import pair as large_pair
from tests.compile.support import EARLIER
from tests.relay.support import main
from tests.support import EXAMPLES, pair

DOORBELL = pair(EXAMPLES / "doorbell-v2")
COMMAND = [sys.executable, "-m", "opmap", "report"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and resource limits")


def on_terminal(*arguments, **environment):
    ours, theirs = os.openpty()
    kept = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    environment = {**kept, "TERM": "xterm", "COLUMNS": "80", **environment}
    with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # the end of a terminal's output
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    return shown.decode()


def limited(name, size):
    def apply():
        import resource

        resource.setrlimit(getattr(resource, name), (size, size))

    return apply


def test_a_terminal_gets_colour_and_lines_of_its_width():
    shown = on_terminal(*DOORBELL)
    assert re.search(r"\x1b\[3\dmethos-u", shown)
    assert max(map(len, re.sub(r"\x1b\[[\d;]*m", "", shown).splitlines())) == 80


def test_no_color():
    assert not re.search(r"\x1b\[[\d;]*[39]\dm", on_terminal(*DOORBELL, NO_COLOR="1"))


def test_an_ascii_terminal():
    assert on_terminal(*DOORBELL, PYTHONIOENCODING="ascii").isascii()


def test_a_pipe_gets_utf_8_in_any_locale(cli, tmp_path):
    (tmp_path / "m").write_text(main("exp(%x) /* span=層:0:0 */"), encoding="utf-8")
    assert "層" in cli("report", "m", "m", env={**os.environ, "LC_ALL": "C", "PYTHONIOENCODING": "latin-1"}).stdout


def test_a_closed_pipe_is_no_error(tmp_path):
    for name, data in zip("ab", large_pair("chain", 5000), strict=True):
        (tmp_path / name).write_bytes(data)
    with subprocess.Popen(
        [*COMMAND, "a", "b"], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"5,000 operators")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_full_standard_output(cli):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = cli("report", *DOORBELL, status=2, capture_output=False, stdout=full, stderr=subprocess.PIPE)
        helped = cli("--help", status=2, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.stderr == "opmap: error: standard output: cannot be written: No space left on device\n"
    assert helped.stderr == "opmap: error: [Errno 28] No space left on device\n"


def test_a_failed_write_keeps_the_earlier_report(cli, tmp_path):
    (tmp_path / "report.json").write_text(EARLIER)
    done = cli("report", *DOORBELL, "-o", "report.json", status=2, preexec_fn=limited("RLIMIT_FSIZE", 1000))
    assert "report.json: cannot be written" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.json": EARLIER}


def test_a_read_only_folder(cli):
    assert "/sys/report.json: cannot be written" in cli("report", *DOORBELL, "-o", "/sys/report.json", status=2).stderr


def test_an_input_is_never_overwritten(cli, tmp_path):
    (tmp_path / "source").write_bytes(DOORBELL[0].read_bytes())
    (tmp_path / "link").symlink_to("source")
    assert "is also an input" in cli("report", "source", DOORBELL[1], "-o", "link", status=2).stderr
    assert (tmp_path / "source").read_bytes() == DOORBELL[0].read_bytes()


@pytest.mark.parametrize(
    ("start", "message"),
    [(b"", "a binary file in none of the formats"), (b"x" * 4096, "without its weights, still larger than the limit")],
)
def test_a_huge_file_is_refused_unread(cli, tmp_path, start, message):
    with (tmp_path / "huge").open("wb") as file:
        file.write(start)
        file.truncate(2 * 2**30 + 1)
    done = cli("report", "huge", "huge", status=2, preexec_fn=limited("RLIMIT_DATA", 2**29))
    assert f"huge: {message}" in done.stderr


def test_a_gzip_bomb_is_refused(cli, tmp_path):
    import gzip

    (tmp_path / "bomb").write_bytes(gzip.compress(bytes(2**24)) * 1000)
    done = cli("report", "bomb", "bomb", status=2, preexec_fn=limited("RLIMIT_AS", 3 * 2**29))
    assert "bomb: unpacks to more than the limit of 1 GiB" in done.stderr


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link"])
@pytest.mark.parametrize("mode", ["a", "w"])
def test_an_open_stream_is_written_to_and_never_replaced(cli, tmp_path, name, mode):
    (tmp_path / "link").symlink_to("/dev/stdout")
    with (tmp_path / "build.log").open(mode) as log:
        print("before", file=log, flush=True)
        cli("report", *DOORBELL, "-o", name, capture_output=False, stdout=log)
        print("after", file=log)
    assert (tmp_path / "build.log").read_text() == f"before\n{cli('report', *DOORBELL).stdout}after\n"


def test_a_host_target_that_is_not_utf_8_is_refused(cli):
    done = cli("report", *DOORBELL, "--host-target", os.fsdecode(b"caf\xe9"), "--format", "json", status=2)
    assert "--host-target: the name is not valid UTF-8" in done.stderr


def test_a_log_in_the_place_of_the_compiled_model_is_named_so():
    with pytest.raises(opmap.OpmapError, match="A log goes after --log"):
        opmap.report(EXAMPLES / "gesture.tflite", "Network summary\n")
