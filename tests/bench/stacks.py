"""--stacks with inlined functions: the wait for a flame graph beside perf's, and the memory."""

import contextlib
import os
import pathlib
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass

from common import (
    PROGRAMS,
    ROOT,
    SPANBPF,
    Verdict,
    Word,
    memory_mib,
    output_of,
    print_table,
    read_line,
    running,
)

CAPTURE_SECONDS = 10
DEBUG_MIB = 500
SOURCES = ROOT / "tests" / "e2e" / "programs" / "stacks"
# Each copy of this unit has code of its own, so the samples fall in all of them.
UNIT = """#include <map>
#include <regex>
namespace {
struct Key { int n; bool operator<(Key other) const { return n < other.n; } };
int work() {
    std::map<Key, std::string> names;
    for (int n = 0; n < 200; n++) names[{n * 7919 % 101}] += char(n);
    return names.empty() && std::regex_match("", std::regex("a*"));
}
__attribute__((used, section("units"))) int (*entry)() = work;
}"""
MAIN = """extern "C" int (*__start_units[])(), (*__stop_units[])();
int main() { for (;;) for (auto unit = __start_units; unit < __stop_units; unit++) (*unit)(); }"""
# It connects to nothing: it only makes and drops the libraries' objects.
CEPH = """int rados_create(void **, const char *), rados_conf_set(void *, const char *, const char *);
void rados_shutdown(void *), rbd_image_options_create(void **), rbd_image_options_destroy(void *);
int rbd_image_options_set_uint64(void *, int, unsigned long);
int main(void) {
    for (void *cluster, *options; rados_create(&cluster, 0) == 0; rados_shutdown(cluster))
        for (int n = 0; n < 20000; n++) {
            rbd_image_options_create(&options), rbd_image_options_set_uint64(options, 0, 2);
            rbd_image_options_destroy(options);
        }
}"""


@dataclass
class Capture:
    seconds: float  # from the end of the capture until the last command has exited
    mib: float  # the peak of the sum over the tool's processes


def resident_mib(pid: int) -> float:
    """With its descendants. A process may end meanwhile."""
    with contextlib.suppress(OSError, SystemExit):
        tasks = pathlib.Path(f"/proc/{pid}/task").iterdir()
        children = [int(n) for task in tasks for n in (task / "children").read_text().split()]
        return memory_mib(pid, "VmRSS") + sum(map(resident_mib, children))
    return 0


def capture(program: list[Word], script: str, directory: str) -> Capture:
    """The script is given the PID, and goes on when the program has ended."""
    with running(*program) as target:
        time.sleep(0.2)
        words = ["sh", "-ec", script, str(SPANBPF), str(target.pid)]
        environment = {**os.environ, "HOME": directory, "DEBUGINFOD_URLS": ""}
        quiet = subprocess.DEVNULL
        tool = subprocess.Popen(words, cwd=directory, env=environment, stdout=quiet, stderr=quiet)
        end, mib = time.monotonic() + CAPTURE_SECONDS, 0.0
        while tool.poll() is None:
            mib = max(mib, resident_mib(tool.pid))
            if target.returncode is None and time.monotonic() >= end:
                target.kill()
                target.wait()
                end = time.monotonic()
            time.sleep(0.01)
        if tool.returncode or target.returncode is None:
            raise SystemExit(f"this failed: {script}")
    return Capture(time.monotonic() - end, mib)


OURS = '"$0" attach -p $1 --stacks 99 -o flame.svg && grep -q "(inlined;" flame.svg'
PERF = (
    "perf record -qN -e cpu-clock -F 99 --call-graph dwarf -p $1 -o data && "
    "perf script --inline -i data"
)


def build_large(directory: str) -> pathlib.Path:
    unit, main, program = (
        pathlib.Path(directory, name) for name in ("unit.o", "main.cpp", "large")
    )
    unit.with_suffix(".cpp").write_text(UNIT)
    main.write_text(MAIN)
    output_of("g++", "-O2", "-g", "-c", unit.with_suffix(".cpp"), "-o", unit)
    sections = output_of("size", "-A", unit)
    # The linker keeps one copy of the strings.
    each = sum(int(size) for size in re.findall(r"\.debug_(?!str|line_str)\w+ +(\d+)", sections))
    output_of("g++", main, *[unit] * ((DEBUG_MIB << 20) // each + 1), "-o", program)
    return program


def compare_with_perf(directory: str) -> list[Verdict]:
    radio, ceph = pathlib.Path(directory, "radio"), pathlib.Path(directory, "ceph")
    output_of("g++", "-O2", "-g", SOURCES / "radio.cpp", "-litpp", "-o", radio)
    ceph.with_suffix(".c").write_text(CEPH)
    output_of("cc", ceph.with_suffix(".c"), "-l:librbd.so.1", "-l:librados.so.2", "-o", ceph)
    programs: dict[str, list[Word]] = {
        "IT++": [radio, 1000],
        f"{DEBUG_MIB} MiB of DWARF": [build_large(directory)],
        "Ceph, compressed": [ceph],
    }
    ours = {name: capture(words, OURS, directory) for name, words in programs.items()}
    perf = capture(programs["IT++"], PERF, directory)
    table = [["", "wait, s", "MiB"]]
    table += [
        [name, f"{each.seconds:.2f}", f"{each.mib:.0f}"]
        for name, each in {"perf, IT++": perf, **ours}.items()
    ]
    print_table("From the end of a 10 s capture to its inlined frames", table)
    return [
        Verdict(
            "the wait for a flame graph, over perf's",
            ours["IT++"].seconds / perf.seconds,
            0.2,
            " x",
        ),
        Verdict(
            "--stacks, memory with large DWARF",
            max(each.mib for each in ours.values()),
            300,
            " MiB",
        ),
    ]


def time_allocations(directory: str) -> None:
    ours: list[Word] = [SPANBPF, "run", "-o", os.devnull, "--alloc"]
    tools: dict[str, list[Word]] = {
        "alone": [],
        "--alloc": ours,
        "--alloc --stacks": [*ours, "--stacks", 99],
        "gperftools' heap profiler": [
            "env",
            "LD_PRELOAD=libtcmalloc.so.4",
            f"HEAPPROFILE={directory}/heap",
        ],
    }
    nanos = []
    for words in tools.values():
        with running(*words, PROGRAMS / "allocating") as process:
            nanos.append(read_line(process, "nanos").split()[1])
            process.communicate()
    print_table("Nanoseconds for malloc(64) and free, 10 calls deep, at best", [list(tools), nanos])


def run() -> list[Verdict]:
    with tempfile.TemporaryDirectory(dir=PROGRAMS) as directory:
        time_allocations(directory)
        return compare_with_perf(directory)
