"""The promise to programs: these names, arguments, commands and flags stay. Add to the lists; never take away."""

import inspect
import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

import opmap
from opmap.cli import app

FUNCTIONS = {
    "check": "report * min_offloaded max_regions require deny max_cycles max_time max_memory",
    "compile": "model target * options output host_target",
    "probe": "model target * options operators save trials timeout",
    "diff": "old new * prefer max_slowdown max_memory_growth force by",
    "load": "path",
    "report": "source partitioned * logs profiles tick_rate host_target source_module partitioned_module",
    "save": "result path",
    "fix": "model target * options output cut max_memory",
    "to_networkx": "report",
    "track": "",
}
REPORTING = "--print-operators-offloading --report --dump-offloads --host-target"
COMMANDS = {
    "report": "--log --host-target --only --summary --trace --format --output -o --source-module --partitioned-module "
    "--profile --tick-rate --by --sort",
    "compile": f"--target --output -o {REPORTING} --verbose",
    "run": f"{REPORTING} --partitioning --profile",
    "diff": "--fail-on --prefer --format --output -o --max-slowdown --max-memory-growth --force --by",
    "check": "--min-offloaded --max-regions --require --deny --max-cycles --max-time --max-memory --format --output -o",
    "compare": "--format --output -o",
}


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    named = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    return " ".join([p.name for p in parameters if p.name not in named] + ["*"] * bool(named) + named)


def test_the_python_api():
    assert {"OpmapError", "Report", *FUNCTIONS} <= set(opmap.__all__)
    for name, promised in FUNCTIONS.items():
        assert set(promised.split()) <= set(arguments(getattr(opmap, name)).split())


def test_the_commands():
    found = {
        name: " ".join(flag for parameter in command.params for flag in parameter.opts if flag.startswith("-"))
        for name, command in typer.main.get_command(app).commands.items()
    }
    for name, flags in COMMANDS.items():
        assert set(flags.split()) <= set(found[name].split())


def test_version(cli):
    assert cli("--version").stdout.startswith("opmap 0.")


@pytest.mark.parametrize("command", typer.main.get_command(app).commands)
def test_help_has_an_example_and_no_python_types(command):
    shown = CliRunner().invoke(app, [command, "--help"]).stdout
    assert re.search(rf"Examples?:\s+opmap {command}", shown)
    assert not re.search(r"<\w+>", shown)


def test_the_list_of_commands_cuts_no_summary_short():
    assert "..." not in CliRunner().invoke(app, ["--help"]).stdout.partition("Commands:")[2]


def test_a_compiler_s_option_before_the_dashes_is_explained():
    shown = CliRunner().invoke(app, ["compile", "model.onnx", "--target", "qnn", "--dimension", "batch=1"]).output
    assert "own options go after `--`" in shown


def test_a_compiler_or_a_command_is_started_before_networkx_is_imported():
    modules = "opmap.cli, opmap.running.building, opmap.running.watching, opmap.compilers.vela.driver"
    is_loaded = "print('networkx' in sys.modules)"
    script = f"import sys, {modules}; {is_loaded}; opmap.graph.Graph; {is_loaded}"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]
