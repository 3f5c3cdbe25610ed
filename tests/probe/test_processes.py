"""A task that crashes, hangs or raises costs only itself."""

import os
import signal
import time

from opmap.probing.processes import run_apart


def succeed(folder):
    print("noise")
    yield "draft"
    yield (folder / "compiler.log").read_text()


def crash(folder):
    yield "before the crash"
    os.kill(os.getpid(), 9)


def hang(folder):
    yield "before the hang"
    time.sleep(600)


def fail(folder):
    yield "before the error"
    raise ValueError("two\nlines")


def test_each_task_has_its_own_ending(tmp_path):
    ends = []
    endings = run_apart([crash, succeed, fail, succeed], tmp_path, 60, lambda: ends.append(None))
    assert endings == [
        ("before the crash", "was killed by signal 9 (Killed)", True),
        ("noise\n", None, False),
        ("before the error", "failed (ValueError: two lines)", False),
        ("noise\n", None, False),
    ]
    assert len(ends) == 4
    assert not list(tmp_path.iterdir())


def test_a_task_that_hangs_is_stopped(tmp_path):
    (ending,) = run_apart([hang], tmp_path, 0.2, lambda: None)
    assert (ending.failure, ending.is_crash) == ("took more than 0.2 s", True)


def interrupt(folder):
    os.kill(os.getpid(), signal.SIGINT)
    yield "unharmed"


def test_a_signal_that_opmap_was_told_to_ignore_is_no_crash_of_the_compiler(tmp_path):
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # as in a shell's background job
    try:
        assert run_apart([interrupt], tmp_path, 60, lambda: None) == [("unharmed", None, False)]
    finally:
        signal.signal(signal.SIGINT, handler)
