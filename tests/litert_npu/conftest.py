"""Qualcomm's libraries for LiteRT's plug-in. Its own package for them downloads as it installs."""

import subprocess
from importlib.util import find_spec

import pytest


@pytest.fixture(scope="session")
def _library_path(tmp_path_factory):
    """The plug-in links to one library that `onnxruntime-qnn` lacks, and never calls it."""
    if pytest.importorskip("ai_edge_litert").__version__ != "2.3.0":
        pytest.skip("needs ai-edge-litert 2.3.0, whose plug-in accepts the libraries of onnxruntime-qnn 2.7")
    folder = tmp_path_factory.mktemp("libraries")
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", folder / "libQnnLpai.so"], check=True)
    (qnn,) = find_spec("onnxruntime_qnn").submodule_search_locations
    (openvino,) = find_spec("openvino").submodule_search_locations
    return f"{folder}:{qnn}:{openvino}/libs"


@pytest.fixture(autouse=True)
def _libraries(request, monkeypatch):
    if request.node.get_closest_marker("litert_npu"):
        monkeypatch.setenv("LD_LIBRARY_PATH", request.getfixturevalue("_library_path"))
