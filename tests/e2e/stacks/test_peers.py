"""Our frames beside those of perf and addr2line, at the same addresses of Debian's IT++."""

import json
import os
import re

import pytest
from harness import PERF, profile_command
from stack_paths import build
from support import command, losses, spanbpf
from timing import measured_time

pytestmark = pytest.mark.native
ADDRESSES = 400


@pytest.fixture(scope="module")
def radio(tmp_path_factory):
    return build(tmp_path_factory.mktemp("radio"), "radio.cpp", "g++", "-litpp")


@pytest.fixture(scope="module")
def library():
    path = os.path.realpath(command("g++", "-print-file-name=libitpp.so").stdout.strip())
    build_id = re.search(r"Build ID: (\w+)", command("readelf", "-n", path).stdout)[1]
    return build_id, f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


@pytest.fixture(scope="module")
def both(radio):
    """Both watch the same run. Returns our window, and perf's stacks as (address, name, module)."""
    data, environment = radio.parent / "data", {**os.environ, "HOME": str(radio.parent)}
    record = [PERF, "record", "-qN", "-e", "cpu-clock:u", "-F", 499, "--call-graph", "dwarf"]
    (window,), _ = profile_command(
        *record, "-o", data, radio, 1, flags=["--stacks", "499"], env=environment
    )
    script = command(
        PERF,
        "script",
        "-i",
        data,
        "--no-inline",
        "--no-demangle",
        "-F",
        "ip,sym,dso",
        env=environment,
    )
    frames = r"^\s+([0-9a-f]+) (.*) \((.*)\)$"
    return window, [
        re.findall(frames, text, re.MULTILINE) for text in script.stdout.strip("\n").split("\n\n")
    ]


def our_places(library, addresses):
    """Names each address as a saved profile's is named. Gives (name, file, line) from the innermost."""
    spans = []
    for address in addresses:
        times = {"totalNanos": 1, "netNanos": 1, "count": 0}
        spans.append(
            {"id": len(spans) + 1, "parentId": 0, "name": address, "exclusiveNanos": 0, **times}
        )
        frame = {"name": "?", "kind": "frame", "buildId": library[0], "address": f"0x{address}"}
        spans.append(
            {"id": len(spans) + 1, "parentId": len(spans), "exclusiveNanos": 1, **times, **frame}
        )
    done = spanbpf("format", "--symbols", library[1], input=json.dumps({"spans": spans}))
    named = json.loads(done.stdout)["spans"]
    below, places = {span["parentId"]: span for span in named}, {}
    for top in (span for span in named if not span["parentId"]):
        places[top["name"]], span = [], below[top["id"]]
        while span:
            inner = below.get(span["id"])
            line, *_ = (inner.get("callLines") if inner else span.get("lines")) or [{}]
            places[top["name"]].insert(0, (span["name"], line.get("file"), line.get("line")))
            span = inner
    return places


def bare(symbols):
    """Maps each symbol to its name by binutils, as `plain` leaves it."""
    symbols = list(symbols)
    names = command("c++filt", "-p", "-i", input="\n".join(symbols)).stdout.splitlines()
    return dict(zip(symbols, map(plain, names)))


def plain(name):
    """Without the suffix of a compiler's copy, such as ".isra.0", which DWARF lacks."""
    return re.sub(r"\[abi:\w+]|\.(isra|part|constprop|cold|_omp_fn).*", "", name)[:400]


@pytest.fixture(scope="module")
def ours(library, both):
    """At perf's addresses, and at more that are spread over all the code."""
    sections = command("readelf", "-SW", library[1]).stdout
    start, size = (
        int(n, 16) for n in re.search(r"\.text +\w+ +(\w+) \w+ (\w+)", sections).groups()
    )
    spread = (f"{address:x}" for address in range(start, start + size, size // ADDRESSES))
    return our_places(library, {*in_library(both[1]), *spread})


def in_library(stacks):
    return {
        address: name for stack in stacks for address, name, module in stack if "libitpp" in module
    }


def their_places(tool, library, addresses):
    """Leaves out the addresses that have no line, or are between functions."""
    lines = command(tool, "-afie", library[1], *(f"0x{address}" for address in addresses)).stdout
    places = {
        address.lstrip("0"): re.findall(r"(.*)\n(?:.*/)?(.*):(\d+|\?).*\n", text)
        for address, text in re.findall(r"0x(\w+)\n((?:(?!0x).*\n)*)", lines)
    }
    names = bare({frame[0] for place in places.values() for frame in place})
    return {
        address: [(names[symbol], file, int(line)) for symbol, file, line in place]
        for address, place in places.items()
        if all(symbol != "??" and line not in ("?", "0") for symbol, _, line in place)
    }


def comparable(place):
    return [(plain(name), os.path.basename(file or ""), line) for name, file, line in place]


def test_names_files_and_lines_are_those_of_llvms_addr2line(library, ours):
    agreed = frames = 0
    for address, place in their_places("llvm-addr2line", library, ours).items():
        frames += max(len(place), len(ours[address]))
        agreed += sum(one == other for one, other in zip(comparable(ours[address]), place))
        assert sum(name != "?" for name, *_ in ours[address]) >= len(place)
    assert frames > 2 * ADDRESSES and agreed >= 0.99 * frames


def test_gnus_addr2line_names_no_more_and_agrees_on_what_it_names(library, ours):
    """Version 2.40 misses most of this file's inlined functions, so only the ends are compared."""
    theirs = their_places("addr2line", library, sorted(ours)[::5])
    assert all(len(ours[address]) >= len(place) for address, place in theirs.items())
    agreed = sum(
        comparable(ours[address])[0][1:] == place[0][1:] for address, place in theirs.items()
    )
    assert len(theirs) > ADDRESSES / 5 and agreed >= 0.99 * len(theirs)


def test_each_function_that_perf_names_has_that_name(both, ours):
    seen = in_library(both[1])
    names = bare(seen.values())
    known = {
        address: names[name]
        for address, name in seen.items()
        if not re.search("unknown|@plt", name)
    }
    assert len(known) > 50 and all(ours[address][-1][0] != "?" for address in known)
    agreed = sum(plain(ours[address][-1][0]) == name for address, name in known.items())
    assert agreed >= 0.99 * len(known)


def test_the_callers_in_our_stacks_are_those_in_perfs(both):
    window, theirs = both
    names = bare(list({name for stack in theirs for _, name, _ in stack}))
    spans = {span["id"]: span for span in window["spans"]}
    ours = set()
    for span in (span for span in spans.values() if not span.get("inlined")):
        parent = spans.get(span["parentId"], {"name": ""})
        while parent.get("inlined"):
            parent = spans[parent["parentId"]]
        ours.add((parent["name"].split(".")[0], span["name"].split(".")[0]))
    calls = [
        (names[caller[1]].split(".")[0], names[callee[1]].split(".")[0])
        for stack in theirs
        for callee, caller in zip(stack, stack[1:])
        if "libitpp" in callee[2]
    ]
    # The two take different samples, so only a call that is in many is sure to be in both.
    common = {call for call in calls if calls.count(call) >= 20}
    assert len(common) > 3 and common <= ours
    assert any(span.get("inlined") and "itpp::" in span["name"] for span in spans.values())
    assert "kernelEvents" not in losses([window])


@pytest.mark.parametrize("flags", [["--stacks", "997"], ["--stacks", "99", "--sched"]])
def test_reading_dwarf_does_not_delay_the_end_of_a_capture(radio, start, attach, flags):
    (window,) = attach(start(radio, 60).pid, *flags, "-d", "300ms").wait()
    assert any(span.get("inlined") for span in window["spans"]) and not losses([window])
    with measured_time():
        assert window["window"]["durationNanos"] < 400e6


def test_without_root_no_sample_is_lost_while_dwarf_is_read(radio, home):
    windows, _ = home.profile(radio, 1, flags=["--stacks", "499", "-w", "200ms"])
    assert any(span.get("inlined") for window in windows for span in window["spans"])
    assert not losses(windows)
