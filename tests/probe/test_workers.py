"""A task that crashes, hangs or raises costs only itself."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from opmap.running import children
from opmap.running.workers import Workers


@pytest.fixture(params=["fork", "spawn"])
def workers(request, monkeypatch, tmp_path):
    monkeypatch.setenv(children.START_METHOD, request.param)
    monkeypatch.setattr(children, "_trusts_native_threads", True)
    with Workers(tmp_path) as pool:
        yield pool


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


def test_each_task_has_its_own_ending(workers, tmp_path):
    ends = []
    endings = workers.run([crash, succeed, fail, succeed], 60, lambda: ends.append(None))
    assert endings == [
        ("before the crash", "was killed by signal 9 (Killed)", True),
        ("noise\n", None, False),
        ("before the error", "failed (ValueError: two lines)", False),
        ("noise\n", None, False),
    ]
    assert len(ends) == 4
    assert not list(tmp_path.iterdir())


def test_a_task_that_hangs_is_stopped(workers):
    (ending,) = workers.run([hang], 0.2)
    assert (ending.failure, ending.is_crash) == ("took more than 0.2 s", True)


def interrupt(folder):
    os.kill(os.getpid(), signal.SIGINT)
    yield "unharmed"


def test_a_signal_that_opmap_was_told_to_ignore_is_no_crash_of_the_compiler(workers):
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # as in a shell's background job
    try:
        assert workers.run([interrupt], 60) == [("unharmed", None, False)]
    finally:
        signal.signal(signal.SIGINT, handler)


def identify(folder):
    yield os.getpid()


def test_workers_outlast_a_batch_and_end_with_the_pool(workers):
    first, second = ({each.result for each in workers.run([identify] * 20, 60)} for _ in range(2))
    assert second <= first
    workers.close()
    for number in first:
        with pytest.raises(ProcessLookupError):
            os.kill(number, 0)


def spoil(folder):
    if os.environ.get("SPOILED"):
        raise RuntimeError("left over from an earlier task")
    os.environ["SPOILED"] = "1"
    yield "clean"


def test_a_failure_that_an_earlier_task_caused_is_not_reported(workers):
    assert workers.run([spoil], 60) + workers.run([spoil], 60) == [("clean", None, False)] * 2


def crash_if_spoiled(folder):
    if os.environ.get("SPOILED"):
        os.kill(os.getpid(), 9)
    os.environ["SPOILED"] = "1"
    yield "clean"


def test_a_real_crash_does_not_vouch_for_one_that_an_earlier_task_caused(workers):
    assert workers.run([crash], 60)[0].is_crash
    assert [workers.run([crash_if_spoiled], 60)[0] for _ in range(3)] == [("clean", None, False)] * 3


def test_workers_run_from_another_thread(workers):
    with ThreadPoolExecutor(1) as threads:
        assert threads.submit(workers.run, [succeed], 60).result() == [("noise\n", None, False)]


def test_a_script_without_a_main_guard_runs_once_and_lends_its_path(tmp_path):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/tasks.py").write_text("def answer(folder):\n    yield 42\n")
    (tmp_path / "script.py").write_text(
        "import pathlib, sys\n"
        "from opmap.running.workers import Workers\n"
        "open('runs', 'a').write('x')\n"
        "sys.path.append('library')\n"
        "import tasks\n"
        "with Workers(pathlib.Path()) as workers:\n"
        "    print(workers.run([tasks.answer], 60)[0].result)\n"
    )
    environment = {**os.environ, children.START_METHOD: "spawn"}
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, env=environment) == b"42\n"
    assert (tmp_path / "runs").read_text() == "x"
