"""The cost of one span, beside other profilers. All take turns, so that noise hits all alike."""

import contextlib
import pathlib
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import charts
from common import (
    HERE,
    PROGRAMS,
    ROOT,
    Process,
    Verdict,
    Word,
    attached,
    cpu_nanos,
    memory_mib,
    output_of,
    print_table,
    read_line,
    running,
    send_line,
)

SHAPES = {"narrow": 5, "wide": 25}
THREADS = (1, 2, 4, 8, 16)
ROUNDS = 21
FLOOR = "two clock reads"
BASELINE = "MongoDB-design baseline"
PREEMPTED = "sampled, many threads"
CHARTED = (FLOOR, "idle", "sampled", "exact", BASELINE, "bpftrace", "uftrace", "Tracy")
BPFTRACE = """
usdt:PROGRAM:spanbpf:enter { @start[tid, arg3] = nsecs; }
usdt:PROGRAM:spanbpf:leave { @nanos[arg1] = stats(nsecs - @start[tid, arg2]); }
interval:s:1 /!@ready/ { @ready = 1; printf("ready\\n"); }
"""

Samples = dict[tuple[str, int], list[float]]


@dataclass
class Row:
    name: str
    spans: int  # in one measurement, over all threads
    driver: Process
    pids: list[int]  # the driver's, then its helpers'
    drains: bool = False
    threads: tuple[int, ...] = THREADS
    thread_nanos: Samples = field(default_factory=lambda: defaultdict(list))
    all_nanos: Samples = field(default_factory=lambda: defaultdict(list))
    peak_mib: dict[int, float] = field(default_factory=dict)

    def all_cpu_nanos(self) -> int:
        return sum(cpu_nanos(pid) for pid in self.pids)

    def measure(self, shape: str, threads: int) -> None:
        trees = self.spans // threads // SHAPES[shape]
        before = self.all_cpu_nanos()
        send_line(self.driver, f"{SHAPES[shape]} {threads} {trees}")
        self.thread_nanos[shape, threads].append(float(read_line(self.driver)))
        while self.drains:
            earlier = self.all_cpu_nanos()
            time.sleep(0.015)
            if self.all_cpu_nanos() - earlier < 1.5e6:
                break
        spans = trees * threads * SHAPES[shape]
        self.all_nanos[shape, threads].append((self.all_cpu_nanos() - before) / spans)
        # From the first round, in which the number of threads has only risen.
        self.peak_mib.setdefault(threads, sum(memory_mib(pid) for pid in self.pids))

    def nanos(self, shape: str, threads: int) -> float:
        return statistics.median(self.thread_nanos[shape, threads])

    def best_nanos(self, shape: str) -> float:
        """The round that the machine's other tenants disturbed least."""
        return min(min(self.thread_nanos[shape, threads]) for threads in self.threads)

    def ratios(self, other: "Row", shapes: tuple[str, ...] = tuple(SHAPES)) -> list[float]:
        """For each shape and number of threads, the median over rounds of this over the other."""
        return [
            statistics.median(
                ours / theirs
                for ours, theirs in zip(self.thread_nanos[case], other.thread_nanos[case])
            )
            for case in self.thread_nanos
            if case[0] in shapes and case in other.thread_nanos
        ]

    def scaling(self, alone: "Row") -> float:
        """With the most threads, over `alone` with one, for the worse shape."""
        return max(self.nanos(shape, THREADS[-1]) / alone.nanos(shape, 1) for shape in SHAPES)

    def cells(self, counts: tuple[int, ...], figure: Callable[[int], float]) -> list[str]:
        return [f"{figure(count):.2f}" if count in self.threads else "-" for count in counts]


def start_rows(stack: contextlib.ExitStack) -> dict[str, Row]:
    rows: dict[str, Row] = {}

    def add(name: str, spans: float, program: str, *wrapper: Word) -> Row:
        driver = stack.enter_context(running(*wrapper, PROGRAMS / program))
        pid = int(read_line(driver, "pid").split()[1])
        rows[name] = Row(name, int(spans), driver, list(dict.fromkeys([pid, driver.pid])))
        return rows[name]

    def attach(row: Row, *flags: Word) -> None:
        row.pids.append(stack.enter_context(attached(row.pids[0], "-w", "1s", *flags)).pid)

    add(FLOOR, 1e6, "spans_clock")
    add("compiled out", 2e7, "spans_disabled")
    add("idle", 2e7, "spans_static")
    add("idle, shared library", 2e7, "spans_shared")
    add("idle, barriers between", 2e7, "spans_spaced")
    for name in ("stack", "count", "calls"):
        add(f"bare {name}", 2e7, f"spans_bare_{name}").threads = THREADS[:1]
    add("bare timing", 1e6, "spans_bare_timing").threads = THREADS[:1]
    add("bare timing, in calls", 1e6, "spans_bare_timing_calls").threads = THREADS[:1]
    for name, program, threads in (
        ("sampled", "spans_static", THREADS[:1]),
        ("sampled, shared library", "spans_shared", THREADS[:1]),
        ("sampled, SPANBPF_COMPACT", "spans_compact", THREADS[:1]),
        (PREEMPTED, "spans_static", THREADS[-1:]),
    ):
        # Each thread starts by timing every call, so each gets as many spans as a lone one.
        row = add(name, 1e7 * threads[0], program)
        row.threads = threads
        attach(row, "--timing", "sampled")
    attach(add("exact", 1e6, "spans_static"))
    attach(add("exact again (noise)", 1e6, "spans_static"))
    attach(add("exact, --no-bpf", 1e6, "spans_static"), "--no-bpf")
    attach(add("exact, shared library", 1e6, "spans_shared"))
    attach(add("--every-event", 1e4, "spans_static"), "--every-event")
    add(BASELINE, 1e6, "spans_baseline")

    row = add("bpftrace", 1e4, "spans_static")
    script = BPFTRACE.replace("PROGRAM", str(PROGRAMS / "spans_static"))
    tracer = stack.enter_context(running("bpftrace", "-B", "none", "-p", row.pids[0], "-e", script))
    read_line(tracer, "ready")
    row.pids.append(tracer.pid)

    data = stack.enter_context(tempfile.TemporaryDirectory())
    row = add(
        "uftrace",
        2e5,
        "spans_uftrace",
        "uftrace",
        "record",
        "--no-libcall",
        "--no-event",
        "-d",
        data,
    )
    row.drains = True
    # It must see the end of its input to end, and remove its shared memory.
    stack.callback(row.driver.communicate)

    if (PROGRAMS / "spans_tracy").exists():
        wrapper = ("unshare", "--net", sys.executable, str(HERE / "tracy_drain.py"))
        add("Tracy", 2e5, "spans_tracy", *wrapper).drains = True
    else:
        print("Tracy is left out: `make bench` installs it only where micromamba is on PATH.")
    return rows


def print_rows(rows: dict[str, Row]) -> None:
    ends = (THREADS[0], THREADS[-1])
    table = [
        ["", "tree", *(f"ns, {count}" for count in THREADS), "x floor", "at best"]
        + [f"all CPU ns, {count}" for count in ends]
        + [f"MiB, {count}" for count in ends]
    ]
    for row in rows.values():
        for shape in SHAPES:
            table.append(
                [row.name, shape, *row.cells(THREADS, lambda count: row.nanos(shape, count))]
                + [f"{max(row.ratios(rows[FLOOR], (shape,))):.3f}"]
                + [f"{row.best_nanos(shape) / rows[FLOOR].best_nanos(shape):.3f}"]
                + row.cells(ends, lambda count: statistics.median(row.all_nanos[shape, count]))
                + row.cells(ends, lambda count: row.peak_mib[count])
            )
    print_table("One span, by number of threads: medians; x floor is the worst of them", table)


def site_bytes(*flags: str) -> float:
    """What a span adds to a small function."""
    body = "".join(
        f'void f{n}(void) {{ SPANBPF_SPAN("{n}"); work(); work(); }}' for n in range(100)
    )
    sizes = []
    with tempfile.TemporaryDirectory() as directory:
        pathlib.Path(directory, "f.c").write_text(f"#include <spanbpf.h>\nvoid work(void);{body}")
        for more in (flags, ("-DSPANBPF_DISABLE",)):
            output_of(
                "cc",
                "-O2",
                f"-I{ROOT}/include",
                *more,
                "-c",
                f"{directory}/f.c",
                "-o",
                f"{directory}/f.o",
            )
            sections = [
                line.split() for line in output_of("size", "-A", f"{directory}/f.o").splitlines()
            ]
            sizes.append(
                sum(int(each[1]) for each in sections if each and each[0].startswith(".text"))
            )
    return (sizes[0] - sizes[1]) / 100


def judge(rows: dict[str, Row]) -> list[Verdict]:
    limits = [
        *((name, FLOOR, 0.04) for name in ("idle", "idle, shared library")),
        *((name, FLOOR, 0.2) for name in ("sampled", "sampled, shared library")),
        *((name, FLOOR, 1.2) for name in ("exact", "exact, shared library")),
        ("exact", BASELINE, 1),
    ]
    savings = [(BASELINE, "sampled", 5), ("bpftrace", "exact", 40)]
    return [
        *(
            Verdict(f"{name}, over {other}", max(rows[name].ratios(rows[other])), limit, " x")
            for name, other, limit in limits
        ),
        *(
            Verdict(f"{name}, over {other}", min(rows[name].ratios(rows[other])), least, " x", True)
            for name, other, least in savings
        ),
        Verdict("code for a site", site_bytes(), 165, " bytes"),
        Verdict("code for a site, SPANBPF_COMPACT", site_bytes("-DSPANBPF_COMPACT"), 165, " bytes"),
        Verdict(
            "exact, --no-bpf, over exact",
            statistics.median(rows["exact, --no-bpf"].ratios(rows["exact"])),
            1,
            " x",
            noise=max(abs(each - 1) for each in rows["exact again (noise)"].ratios(rows["exact"])),
        ),
        *(
            Verdict(
                f"{THREADS[-1]} threads over one, {name}", rows[name].scaling(rows[one]), 1.1, " x"
            )
            for name, one in (("exact", "exact"), (PREEMPTED, "sampled"))
        ),
    ]


def run() -> list[Verdict]:
    with contextlib.ExitStack() as stack:
        rows = start_rows(stack)
        for _ in range(ROUNDS):
            for threads in THREADS:
                for shape in SHAPES:
                    for row in rows.values():
                        if threads in row.threads:
                            row.measure(shape, threads)
    print_rows(rows)
    charts.bars(
        "span-cost",
        "nanoseconds for one span, one thread",
        {name: row.nanos("narrow", 1) for name, row in rows.items() if name in CHARTED},
    )
    return judge(rows)
