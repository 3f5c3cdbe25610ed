"""The one way to run a function in a child process.

It works from any thread, installs no signal handler, and never imports the caller's main module again, as
multiprocessing would. So a script needs no `if __name__ == "__main__"`.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from opmap.locking import waiting

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection

    Connection = PipeConnection
else:
    from multiprocessing.connection import Connection as Connection

if TYPE_CHECKING:
    from typing_extensions import Self

# Requests to end: Ctrl-C, `kill`, and a terminal that closes.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
START_METHOD = "OPMAP_START_METHOD"  # set this variable to `spawn`, and Linux starts children as other systems do

# A fresh Python's program. Its arguments are the connection's handle and the parent's sys.path.
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[2:]; from opmap.running.children import _spawned; _spawned()"
_trusts_native_threads = False


class Child:
    """A process that calls `target(connection, *arguments)`, and exits with the status that it returns, if any.

    The target and the arguments must be picklable. Both ends of `connection` send and receive Python objects, and this
    one reaches its end when the child does. Use a child in a `with` statement, which kills it if it is still running.
    """

    def __init__(self, target: Callable[..., int | None], *arguments: object) -> None:
        self.connection, theirs = Pipe()
        self._process: _Forked | subprocess.Popen[bytes] | None = None
        try:
            with theirs, _signals_held():
                if can_fork():
                    self._process = _Forked(lambda: self._run_forked(target, theirs, arguments))
                    return
                self._process = _spawn(theirs)
            with suppress(ConnectionError):  # it has died already, and its status says how
                self.connection.send((target, arguments))
        except BaseException:
            self.stop()
            raise

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def wait(self) -> int:
        """Wait for the child's end. Returns its status, or the negated number of the signal that killed it."""
        with waiting():
            return self._process.wait() if self._process else 0

    def stop(self) -> int:
        """Kill the child unless it has ended, as native code does not stop for anything less. Returns as `wait`."""
        if self._process:
            self._process.kill()
        self.connection.close()
        return self.wait()

    def _run_forked(self, target: Callable[..., int | None], theirs: Connection, arguments: tuple[object, ...]) -> None:
        self.connection.close()  # or the child would not notice its parent's death
        _run(lambda: target(theirs, *arguments))


def trust_native_threads() -> None:
    """For a process of opmap's own, whose only native threads are those of NumPy's BLAS, which survives a fork."""
    global _trusts_native_threads
    _trusts_native_threads = True


def can_fork() -> bool:
    """Forking saves starting Python and importing again. It is safe only on Linux, and while no other thread runs."""
    if sys.platform != "linux" or os.environ.get(START_METHOD) == "spawn" or threading.active_count() > 1:
        return False
    return _trusts_native_threads or len(list(Path("/proc/self/task").glob("*"))) == 1


def confine(log: Path, scratch: Path) -> None:
    """In a child: append all output, even that of native code, to a log, and keep temporary files in a folder."""
    _flush()
    with log.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    os.environ["TMPDIR"] = os.environ["TMP"] = os.environ["TEMP"] = tempfile.tempdir = str(scratch)


def exit_status(code: int) -> int:
    """A child's return code as a shell reports it."""
    return 128 - code if code < 0 else code


class _Forked:
    """A forked process, with the two methods of `subprocess.Popen` that `Child` uses."""

    def __init__(self, run: Callable[[], None]) -> None:
        self._code: int | None = None
        _flush()  # or the child would write what is buffered a second time
        self._id = os.fork()
        if not self._id:
            run()

    def kill(self) -> None:
        if self._code is None:
            os.kill(self._id, signal.SIGKILL)

    def wait(self) -> int:
        if self._code is None:
            self._code = os.waitstatus_to_exitcode(os.waitpid(self._id, 0)[1])
        return self._code


def _spawn(theirs: Connection) -> "subprocess.Popen[bytes]":
    handle = theirs.fileno()
    command = [sys.executable, "-c", _BOOTSTRAP, str(handle), *map(str, sys.path)]
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, True)
        inherited = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, startupinfo=inherited)
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, pass_fds=[handle])


def _spawned() -> NoReturn:
    """The main function of a fresh Python."""
    connection = Connection(int(sys.argv[1]))
    del sys.argv[1:]
    if sys.platform == "win32":
        os.set_handle_inheritable(connection.fileno(), False)
    else:
        os.set_inheritable(connection.fileno(), False)

    def call() -> int | None:
        target, arguments = pickle.loads(connection.recv_bytes())
        status: int | None = target(connection, *arguments)
        return status

    _run(call)


def _run(call: Callable[[], int | None]) -> NoReturn:
    """A child's whole life. It never returns into the stack, or runs the exit handlers, of a parent that forked."""
    status = 1
    try:
        _leave_parent()
        status = call() or 0
    except SystemExit as request:
        if isinstance(request.code, int | None):
            status = request.code or 0
        else:
            print(request.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(status)


def _leave_parent() -> None:
    """Drop the parent's signal handlers and streams, and write no core file."""
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    if sys.platform != "win32":
        import resource

        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()  # collecting a forked parent's objects would copy their pages
    gc.enable()
    sys.stdin = Path(os.devnull).open(encoding="utf-8")  # noqa: SIM115  it lasts as long as the process
    sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1, encoding="utf-8", errors="replace", closefd=False)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(OSError, ValueError):  # it may be closed
            if stream:
                stream.flush()


@contextmanager
def _signals_held() -> Iterator[None]:
    """Around starting a child: a request to end waits until we know its id, and until it has dropped our handlers."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
