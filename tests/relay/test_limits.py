"""Each limit on a text dump, just past it, in a process with little memory and time."""

import resource

import pytest

import opmap
from opmap import limits
from tests.relax.scripts import function, module
from tests.relay.support import T, main


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def relay(bodies):
    """Function N has the Nth list of calls, of `exp` or of functions by number. The first is `main`."""

    def body(calls):
        names = [call if call == "exp" else f"@f{call}" for call in calls]
        return "".join(f"%x = {name}(%x);\n" for name in names) + "%x"

    rest = (f"def @f{at}(%x: {T}) {{\n{body(calls)}\n}}\n" for at, calls in enumerate(bodies[1:], 1))
    return main(body(bodies[0])) + "".join(rest)


def relax(bodies):
    def body(calls):
        names = ["R.exp" if call == "exp" else f"cls.f{call}" for call in calls]
        return "".join(f"x = {name}(x)\n" for name in names) + "return x"

    return module(*(function(body(calls), f"f{at}" if at else "main") for at, calls in enumerate(bodies)))


@pytest.mark.parametrize("write", [relay, relax])
@pytest.mark.parametrize(
    "bodies",
    [
        lambda: [["exp"] * (limits.OPERATORS + 1)],
        lambda: [["exp", *[1] * 1000], ["exp"] * (limits.OPERATORS // 1000)],
        lambda: [*[[at + 1] * 2 for at in range(40)], []],
    ],
    ids=["written out", "once inlined", "calls of no operator"],
)
def test_too_many_operators(cli, tmp_path, write, bodies):
    (tmp_path / "large").write_text(write(bodies()))
    assert "limit of 2,000,000 operators" in cli("report", "large", "large", status=2, preexec_fn=cap).stderr


@pytest.mark.parametrize("write", [relay, relax])
def test_calls_nested_too_deeply(write):
    deepest, too_deep = (write([*[[at] for at in range(1, limits.NESTING + more)], ["exp"]]) for more in (0, 1))
    assert len(opmap.report(deepest, deepest).operators) == 1
    with pytest.raises(opmap.OpmapError, match="deeper than the limit of 100"):
        opmap.report(too_deep, too_deep)
