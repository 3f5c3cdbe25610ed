"""The kit that every hook saves its captures with."""

import os
import subprocess
import sys
import threading
import time

import pytest

from opmap.capture.captures import Captures
from opmap.capture.streams import STDERR, copied_output
from opmap.errors import OpmapError
from opmap.running.captured import read_captures


def build(captures, model):
    capture = captures.new(model.name)
    capture.add("model", model)
    with capture.attempt():
        pass
    return capture.save()


def contents(root):
    return [capture.read("model")[:1] for capture in read_captures(root)]


@pytest.mark.parametrize("size", [1, 2**17, 2**24 + 1])
def test_each_model_behind_one_name_is_kept_once_in_the_order_of_its_last_build(tmp_path, size):
    captures, model, firsts = Captures(tmp_path, "acme"), tmp_path / "m", []
    for letter in (b"a", b"b", b"c", b"a"):
        model.write_bytes(letter * size)
        os.utime(model, (0, 0))  # as `cp -p` would
        firsts += [build(captures, model), build(captures, model)]
    model.unlink()
    assert firsts == [True, False] * 3 + [False, False]
    assert contents(tmp_path) == [b"b", b"c", b"a"]
    assert [len(list((tmp_path / name).iterdir())) for name in ("builds", "contents")] == [3, 3]


def test_a_file_that_has_long_been_unchanged_is_read_again_when_it_changes(tmp_path):
    captures, model = Captures(tmp_path, "acme"), tmp_path / "m"
    for letter in (b"a", b"b"):
        model.write_bytes(letter)
        time.sleep(0.1)
        build(captures, model)
    assert contents(tmp_path) == [b"a", b"b"]


def test_a_build_that_moves_on_leaves_an_equal_one_in_place(tmp_path):
    captures = Captures(tmp_path, "acme")
    first, second = captures.new(), captures.new()
    for capture, content in ((first, "a"), (second, "a"), (second, "b"), (second, "c")):
        capture.add("model", content)
        capture.save()
    assert contents(tmp_path) == [b"a", b"c"]


@pytest.mark.parametrize(
    ("work", "cause"), [("raise ValueError('no kernel')", "ValueError: no kernel"), ("os._exit(1)", "did not finish")]
)
def test_a_failed_build_is_one_error_that_names_its_model_however_many_processes_try(tmp_path, work, cause):
    script = f"""
import os, pathlib
from opmap.capture.captures import Captures
with Captures(pathlib.Path({str(tmp_path)!r}), "acme").new("models/m.onnx").attempt():
    {work}
"""
    for _ in range(2):
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    (capture,) = read_captures(tmp_path)
    with pytest.raises(OpmapError, match=f"^models/m.onnx: .*{cause}"):
        capture.read("model")


def test_threads_that_copy_a_stream_each_get_their_own_text_and_leave_it_as_it_was(tmp_path, capfd):
    def log(name):
        with copied_output(STDERR, tmp_path / name):
            time.sleep(0.02)
            os.write(STDERR, f"{name}\n".encode())

    before = os.fstat(STDERR).st_ino
    threads = [threading.Thread(target=log, args=[name]) for name in "abcd"]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert os.fstat(STDERR).st_ino == before
    assert [(tmp_path / name).read_text().strip() for name in "abcd"] == sorted(capfd.readouterr().err.split())
