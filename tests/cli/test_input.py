"""Saved files as people have them, whole and broken."""

import gzip
import json
import random
import subprocess

import pytest
from profiles import SERVER, SERVER_FOLDED, SERVER_TEXT, convert, lines, merged, window
from support import DATA, SPANBPF, command, error_of, spanbpf, summed

TWO_WINDOWS = lines(window({"é": (1, 10)}, 0), window({"é": (2, 20), "é>🔥": (3, 30)}, 1))
UNESCAPED = TWO_WINDOWS.replace("\\u00e9", "é").replace("\\ud83d\\udd25", "🔥")
MONGO_FIELDS = ["id", "name", "parentId", "totalNanos", "netNanos", "exclusiveNanos", "count"]


def jq(*words):
    return command("jq", *words, input=TWO_WINDOWS.encode()).stdout


@pytest.mark.parametrize(
    "variant",
    [
        lambda: jq("."),
        lambda: jq("-s", "."),
        lambda: jq("-S", ".spans |= reverse"),
        lambda: gzip.compress(UNESCAPED.encode()),
        lambda: b"".join(gzip.compress(line.encode()) for line in UNESCAPED.splitlines(True)),
        lambda: UNESCAPED.encode("utf-8-sig"),
        lambda: b"".join(line.encode("utf-8-sig") for line in UNESCAPED.splitlines(True)),
        lambda: UNESCAPED.replace("\n", "\r\n\r\n").encode(),
        lambda: UNESCAPED.rstrip().encode(),
        lambda: UNESCAPED.encode("utf-16"),
        lambda: UNESCAPED.encode("utf-16-be"),
        lambda: gzip.compress(UNESCAPED.encode("utf-16")),
    ],
)
def test_the_same_windows_in_another_form_give_the_same_profile(variant):
    done = spanbpf("format", input=variant())
    assert done.stdout.decode() == convert(TWO_WINDOWS) and not done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_larger_than_the_read_buffer_is_whole(encoding):
    paths = {f"🔥 {number}": (number, 12345678901 * number) for number in range(1, 5000)}
    text = json.dumps(window(paths), ensure_ascii=False)
    result = json.loads(convert(text.encode(encoding)))
    assert summed([result], "netNanos") == {path: nanos for path, (_, nanos) in paths.items()}


def mongodb_spans(wrap=lambda number: number):
    return [
        {field: span[field] if field == "name" else wrap(span[field]) for field in MONGO_FIELDS}
        for span in window(SERVER)["spans"]
    ]


@pytest.mark.parametrize("indent", [None, 4])
@pytest.mark.parametrize(
    "document",
    [
        {"spans": mongodb_spans()},
        {
            "host": "db1",
            "version": "8.0.0",
            "pid": {"$numberLong": "77"},
            "locks": {"Global": {"acquireCount": {"r": {"deep": [{"er": 1}]}}}},
            "tracing_profiler": {
                "spans": mongodb_spans(lambda number: {"$numberLong": str(number)})
            },
            "ok": 1,
        },
    ],
)
def test_mongodbs_files_are_valid_input(document, indent):
    assert convert(json.dumps(document, indent=indent), "-f", "folded") == SERVER_FOLDED


def test_a_profile_saved_in_the_first_format_opens_whole():
    saved = [json.loads(line) for line in (DATA / "version1.json").read_text().splitlines()]
    result = merged("", "-i", DATA / "version1.json")
    for field in ("count", "kernelCount", "totalNanos", "netNanos", "exclusiveNanos"):
        assert summed([result], field) == summed(saved, field)


def test_a_last_line_cut_anywhere_gives_the_windows_before_it():
    first, second = (line.encode() for line in UNESCAPED.splitlines(True))
    for length in range(1, len(second) - 1, 3):
        done = spanbpf(
            "format", "-f", "folded", input=first + second[:length] + b"\0" * (length % 2 * 40)
        )
        assert done.stdout.decode() == "é 10\n", length
        assert b"cut short at line 2" in done.stderr


def test_a_gzip_file_cut_short_gives_the_windows_before_it():
    whole = gzip.compress(
        lines(*(window({"a": (1, index)}, index) for index in range(500))).encode()
    )
    done = spanbpf("format", input=whole[: len(whole) // 2])
    assert 0 < json.loads(done.stdout)["spans"][0]["count"] < 500 and b"cut short" in done.stderr


def broken(span=2, **changes):
    document = window(SERVER)
    document["spans"][span - 1].update(changes)
    document["spans"][span - 1] = {k: v for k, v in document["spans"][span - 1].items() if v != ...}
    return document


@pytest.mark.parametrize(
    "document, field, words",
    [
        (broken(1, parentId=2), '"parentId": ', "cycle"),
        (broken(parentId=2), '"parentId": 2', "cycle"),
        (broken(parentId=99), '"parentId": 99', "no span's id"),
        (broken(id=1), '"id": 1', "used twice"),
        (broken(id=0), '"id": 0', "root's"),
        (broken(id=1.5), '"id": 1.5', "whole number"),
        (broken(count="many"), '"count": "many"', "is a string, not a number"),
        (broken(count=-1), '"count": -1', "negative"),
        (broken(count=1e300), '"count": 1e+300', "too large"),
        (broken(name=None), '"name": null', "is null, not a string"),
        (broken(histogram=[1]), '"histogram": [', "pairs"),
        ({**window(SERVER), "version": 2}, '"version": 2', "upgrade"),
        ({**window(SERVER), "window": 3}, '"window": 3', "not an object"),
        ({"spans": 5}, '"spans": 5', "not an array"),
    ],
)
def test_an_error_names_the_line_and_the_field(document, field, words):
    text = SERVER_TEXT + json.dumps(document, indent=1)
    message = error_of(spanbpf("format", input=text, status=1))
    line = int(message.split("line ")[1].split(":")[0])
    assert line > 1 and field in text.splitlines()[line - 1]
    assert field.split(":")[0] in message and words in message


@pytest.mark.parametrize(
    "text, words",
    [
        ("", "empty"),
        ("[]", "no window"),
        ("{}", '"spans" is missing'),
        (SERVER_TEXT[:100], "cut short"),
        (SERVER_TEXT[:100] + "\n" + SERVER_TEXT, "not JSON"),
        (SERVER_TEXT + "{spans: []}\n", "line 2: not JSON"),
        (lines(broken(totalNanos=...)), '"totalNanos" is missing'),
        ("[" * 100_000, "not JSON"),
        ('{"spans": [{"name": "' + "x" * (20 << 20), "over 16 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_is_refused_and_destroys_no_output(tmp_path, text, words):
    source, output = tmp_path / "in.json", tmp_path / "out.svg"
    source.write_text(text)
    output.write_text("precious")
    message = error_of(spanbpf("format", "-i", source, "-o", output, status=1))
    assert f"{source}: " in message and words in message and "; " in message
    assert output.read_text() == "precious" and len(list(tmp_path.iterdir())) == 2


def chain(depth):
    span = {"name": "f", "totalNanos": 1, "netNanos": 1, "exclusiveNanos": 1, "count": 1}
    return json.dumps(
        {"spans": [{"id": id, "parentId": id - 1, **span} for id in range(depth, 0, -1)]}
    )


def test_depth_is_limited_well_above_real_use():
    assert convert(chain(10_000), "-f", "tree").count("\n") == 1 + 10_000
    assert "10000 deep" in error_of(spanbpf("format", input=chain(10_001), status=1))


def test_random_damage_never_crashes_the_reader():
    chance = random.Random(1)
    original = (DATA / "version1.json").read_bytes()[:6000]
    for _ in range(150):
        damaged = bytearray(original)
        for _ in range(chance.randint(1, 4)):
            position = chance.randrange(len(damaged))
            damaged[position : position + chance.randint(0, 3)] = chance.choice(
                b'0 9 - e99 . { } [ ] " , \xff \0'.split()
            )
        done = subprocess.run([SPANBPF, "format", "-f", "svg"], input=damaged, capture_output=True)
        assert done.returncode in (0, 1) and done.stderr.count(b"\n") <= 1, done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "[unknown];main 3\n[unknown];main;ns::f(int, char) 4\n[unknown];main 2\n",
        "[unknown];main 5\r[unknown];main;ns::f(int, char) 4\r",
        "# by perf\r\n[unknown];main\t5 \r\n\r\n[unknown];main;ns::f(int, char)  4.0",
        "\ufeff[unknown];main;ns::f(int, char) 4\n[unknown];main 5\n[unknown];ma",
    ],
)
def test_folded_files_from_other_tools_load(text):
    nanos = summed([merged(text, "--folded-unit", "10ms")], "netNanos")
    assert nanos == {
        "[unknown]": 9e7,
        "[unknown]>main": 9e7,
        "[unknown]>main>ns::f(int, char)": 4e7,
    }


def test_our_own_folded_output_loads_and_bad_bytes_stay_text():
    assert convert(SERVER_FOLDED, "-f", "folded") == SERVER_FOLDED
    assert list(summed([json.loads(convert(b"caf\xe9\0 1\n"))])) == ["caf\\xe9\\x00"]


@pytest.mark.parametrize("line", ["a;b", "a;b -5", "a;b 1,000", "a;b 1e3", "12"])
def test_a_folded_line_that_makes_no_sense_is_named(line):
    assert "line 2: neither JSON nor" in error_of(
        spanbpf("format", input=f"a 1\n{line}\nc 1\n", status=1)
    )


def test_two_column_folded_is_not_taken_for_a_profile():
    assert "two values" in error_of(spanbpf("format", input="a 1 2\na;b 3 4\nc 0 5\n", status=1))
