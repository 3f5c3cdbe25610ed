"""Shared fixtures, and the rule for tests that need a compiler, a browser or the corpus."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version

import pytest
from hypothesis import HealthCheck, settings

from tests.support import CORPUS

# A marker to the distribution that its tests need.
NEEDS = {
    "vela": "ethos-u-vela",
    "litert": "ai-edge-litert",
    "litert_npu": "onnxruntime-qnn",
    "relay": "hhb-tvm",
    "tvm": "apache-tvm",
    "onnxruntime": "onnxruntime-qnn",
    "old_onnxruntime": "onnxruntime-openvino",
    "webgpu": "onnxruntime-ep-webgpu",
    "old_webgpu": "onnxruntime-webgpu",
    "executorch": "executorch",
    "rknn": "rknn-toolkit2",
    "xla": "torch-xla",
    "browser": "playwright",
    "firefox": "playwright",
    "model_explorer": "ai-edge-model-explorer",
    "notebook": "nbclient",
    "openvino": "openvino",
}
NO_CORPUS = "needs the corpus in ../shared/corpus"  # which no clone has, so --no-skips allows it
PROGRAMS = {"browser": "chromium", "firefox": "firefox-esr", "windows": "wine"}

os.environ.update(TOPHUB_LOCATION="NONE", ORT_DISABLE_TELEMETRY="1", PJRT_DEVICE="CPU")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test instead of skipping it")


def pytest_configure(config):
    for marker, distribution in NEEDS.items():
        config.addinivalue_line("markers", f"{marker}: needs {distribution}")
    config.addinivalue_line("markers", "windows: needs Wine, and a Windows Python in OPMAP_WINDOWS_PYTHON")


def pytest_runtest_setup(item):
    for marker in item.iter_markers():
        if marker.name in NEEDS:
            try:
                version(NEEDS[marker.name])
            except PackageNotFoundError:
                pytest.skip(f"needs {NEEDS[marker.name]}")
        if marker.name in PROGRAMS and not shutil.which(PROGRAMS[marker.name]):
            pytest.skip(f"needs {PROGRAMS[marker.name]} on PATH")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and NO_CORPUS not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Under --no-skips, a module that skips itself fails, unless `-m` would have left all of its tests out."""
    report = yield
    if report.skipped and collector.config.getoption("--no-skips"):
        chosen, source = collector.config.getoption("-m"), collector.path.read_text(encoding="utf-8")
        if not chosen or chosen.startswith("not") or any(f"mark.{name}" in source for name in chosen.split(" or ")):
            report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
        else:
            report.outcome, report.longrepr = "passed", None
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip(NO_CORPUS)
    return CORPUS


@pytest.fixture
def cli(tmp_path):
    """Run the real command in an empty folder. No run may end in a traceback of opmap's."""

    def run(*arguments, status=0, **options):
        options = {"cwd": tmp_path, "capture_output": True, "encoding": "utf-8", **options}
        done = subprocess.run([sys.executable, "-m", "opmap", *map(str, arguments)], check=False, **options)
        assert done.returncode == status, done.stderr
        assert status != 2 or "Traceback" not in str(done.stderr)
        return done

    return run
