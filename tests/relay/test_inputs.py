"""Files as people save them read like clean ones; bad ones get one message."""

import gzip
import random
import re
from contextlib import suppress

import pytest

import opmap
from opmap.render import FORMATS, render
from tests.relay.support import main
from tests.support import EXAMPLES, pair

FILES = pair(EXAMPLES / "doorbell-v2")
SOURCE, PARTITIONED = (path.read_text() for path in FILES)


def prefixed(text, prefix):
    return "".join(prefix(number) + line for number, line in enumerate(text.splitlines(keepends=True))).encode()


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "log lines": lambda text: f"INFO:te:Using x (1 of 2) {{\n{text}\n[warn] 100% }} done\n".encode(),
    "colours": lambda text: text.replace("def ", "\x1b[1;32mdef\x1b[0m ").encode(),
    "CI time stamps": lambda text: prefixed(text, lambda n: f"2026-01-05T10:00:{n % 60:02}.{n:07}Z "),
    "Docker": lambda text: prefixed(text, lambda n: f"#12 {9.9 + n / 100:.2f} "),
    "padded times": lambda text: prefixed(text, lambda n: f"[{9.9 + n / 100:8.2f}] "),
    "mail": lambda text: ("You wrote:\n" + re.sub(r"(?m)^", "> > ", text).replace(" \n", "\n")).encode(),
    "an older version in comments": lambda text: ("// def @main(%x) {\n//   exp(%x)\n// }\n" + text).encode(),
    "no header": lambda text: re.sub(r"#\[version.*\n", "", text).encode(),
    "metadata": lambda text: (text + '\n#[metadata]\n{\n  "b64ndarrays": ["AAAA//AA"]\n}').encode(),
    "no last newline": lambda text: text.strip().encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_saved_file_reads_like_a_clean_one(how):
    assert opmap.report(SAVED[how](SOURCE), SAVED[how](PARTITIONED)) == opmap.report(*FILES)


def test_large_weights_are_skipped_and_lines_keep_their_numbers():
    heavy = SOURCE + '\n#[metadata]\n{\n  "b64ndarrays": [\n' + f'    "{"A" * 2**20}",\n' * 20 + '    ""\n  ]\n}\n'
    assert opmap.report(heavy, PARTITIONED) == opmap.report(*FILES)
    line = (heavy + PARTITIONED[: PARTITIONED.index("def @")]).count("\n") + 1
    with pytest.raises(opmap.OpmapError, match=f"2: line {line},"):
        opmap.report(heavy + PARTITIONED, PARTITIONED)


def test_types_and_spans_are_not_needed():
    bare = opmap.report(*(re.sub(r" /\*.*?\*/", "", text) for text in (SOURCE, PARTITIONED)))
    assert [(o.id, o.placements, o.macs) for o in bare.operators] == [
        (o.id, o.placements, o.macs) for o in opmap.report(*FILES).operators
    ]


def test_standard_input(cli):
    assert cli("report", FILES[0], "-", input=PARTITIONED).stdout == cli("report", *FILES).stdout


def test_an_unpartitioned_second_file_is_all_on_the_host():
    report = opmap.report(SOURCE, SOURCE)
    assert {operator.status for operator in report.operators} == {"host"}
    assert "not partitioned" in report.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "bad.relay: the file is empty"),
        (bytes(range(256)), "bad.relay: a binary file"),
        (b"hello\n", "bad.relay: holds no graph"),
        (PARTITIONED[:3000].encode(), r"bad.relay:\d+:\d+: .*truncated"),
        (PARTITIONED[: PARTITIONED.rindex("def @")].encode(), r"bad.relay:\d+:\d+: @\w+ is called, but not defined"),
        (gzip.compress(PARTITIONED.encode())[:-20], "bad.relay: the gzip data is truncated"),
        (main("%0 = nn.relu(%y);\ntanh(%0)").encode(), "bad.relay:2:17: %y is used, but not defined"),
        (main("%0 = nn.relu(%x)\ntanh(%0)").encode(), "bad.relay:3:1: expected `;`"),
        (main("tanh(%x)").encode(), "are different models"),
        ((SOURCE + PARTITIONED).encode(), r"holds 2 modules; choose one with --partitioned-module N\n  1: line"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_message(cli, tmp_path, content, message):
    (tmp_path / "bad.relay").write_bytes(content)
    done = cli("report", FILES[0], "bad.relay", status=2)
    assert re.search(message, done.stderr)
    assert not done.stdout


def test_swapped_files(cli):
    assert "swapped" in cli("report", *FILES[::-1], status=2).stderr


def test_both_modules_can_come_from_one_capture(cli, tmp_path):
    (tmp_path / "log").write_text(f"before:\n{SOURCE}\nafter:\n{PARTITIONED}")
    chosen = cli("report", "log", "log", "--source-module", 1, "--partitioned-module", 2)
    assert chosen.stdout == cli("report", *FILES).stdout


@pytest.mark.parametrize(
    "body", ["exp(" * 5000 + "%x" + ")" * 5000, "fn (%a) {\n" * 5000 + "%a" + "\n}" * 5000], ids=len
)
def test_deep_nesting_is_refused(body):
    with pytest.raises(opmap.OpmapError, match="deeper than the limit"):
        opmap.report(main(body), main(body))


def test_a_mutated_file_gives_a_report_or_an_error():
    rng, reports = random.Random(1), 0
    for _ in range(400):
        texts = [SOURCE, PARTITIONED]
        tokens = re.findall(r"\s+|[\w%.]+|.", texts[side := rng.randrange(2)])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(tokens))
            tokens[at : at + rng.choice([0, 1, 1, 5])] = rng.sample(tokens, rng.randrange(2))
        texts[side] = "".join(tokens)
        with suppress(opmap.OpmapError):
            render(opmap.report(*texts), rng.choice(FORMATS[:-1]))
            reports += 1
    assert 40 < reports < 360


def test_any_buffer_reads_like_bytes():
    assert opmap.report(bytearray(SOURCE.encode()), memoryview(PARTITIONED.encode())) == opmap.report(*FILES)


def test_an_invalid_byte_spoils_no_other_character():
    text = "def @main(%層) { exp(%層) }\n"
    assert opmap.report(b"caf\xe9\n" + text.encode(), text) == opmap.report("cafe\n" + text, text)
