"""What each option costs the profiled program, and every other process."""

import contextlib
import os
import pathlib
import random
import shutil
import signal
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence

from common import (
    BUILD,
    PROGRAMS,
    Process,
    Verdict,
    attached,
    cpu_nanos,
    output_of,
    print_table,
    read_line,
    running,
    send_line,
)

PLAIN, NOISE = "plain attach", "plain again (noise)"
LIGHT = "--why=light"
OPTIONS: dict[str, list[str]] = {
    PLAIN: [],
    NOISE: [],
    "--sched": ["--sched"],
    "--syscalls": ["--syscalls"],
    "--slow 10ms": ["--slow", "10ms"],
    "--why": ["--why"],
    LIGHT: [LIGHT],
    "--faults": ["--faults"],
    "--counters": ["--counters"],
    "--alloc": ["--alloc"],
}
OPERATIONS = ("span", "label", "record", "ping-pong", "100 getppids", "page fault")
INTERPOSER = str(BUILD / "libspanbpf_alloc.so")
INSIDE_ROUNDS = 5
SQLITE_ROUNDS = 9
SQLITE_TURNS = 30
UPROBES = """uretprobe:LIBC:malloc { @blocks[retval] = 1; }
uprobe:LIBC:free { delete(@blocks[arg0]); }
interval:s:1 /!@ready/ { @ready = 1; printf("ready\\n"); }"""


def spread(percents: Sequence[float]) -> str:
    low, middle, high = statistics.quantiles(percents)
    return f"{middle:+.1f}% ({low:+.1f} to {high:+.1f})"


def verdict(name: str, percents: Sequence[float], noise: Sequence[float], limit: float) -> Verdict:
    low, _, high = statistics.quantiles(noise)
    return Verdict(name, statistics.median(percents), limit, "%", noise=(high - low) / 2)


def elsewhere() -> tuple[list[Verdict], float, float]:
    """Also returns what --why=light adds to a context switch of another process, and to its time."""
    pairs: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for line in output_of(PROGRAMS / "neighbour").splitlines():
        label, operation, without, with_them = line.split("\t")
        pairs[label][operation].append((float(without), float(with_them)))
    percents = {
        label: {name: [100 * (new / old - 1) for old, new in each] for name, each in row.items()}
        for label, row in pairs.items()
    }
    usual = {
        name: statistics.median(old for old, _ in each) for name, each in pairs["--sched"].items()
    }
    table = [["", *(f"{name}, {nanos:.0f} ns" for name, nanos in usual.items())]]
    table += [[label, *map(spread, row.values())] for label, row in percents.items()]
    print_table("Slowdown of a process that is not profiled: median, and quartiles", table)
    ours, noise = (percents[label]["ping-pong"] for label in ("--sched", "nothing (noise)"))
    result = verdict("--sched, ping-pong elsewhere", ours, noise, 3)
    ours, noise = (percents[label]["100 getppids"] for label in (LIGHT, "nothing (noise)"))
    light = verdict(f"{LIGHT}, getppid elsewhere", ours, noise, 2)
    return (
        [result, light],
        result.measured / 100 * usual["ping-pong"] / 2,
        max(0, light.measured / 100),
    )


def start_inside(stack: contextlib.ExitStack, *preloads: str) -> Process:
    program = stack.enter_context(
        running("env", f"LD_PRELOAD={':'.join(preloads)}", PROGRAMS / "inside")
    )
    read_line(program, "started")
    return program


def time_of(program: Process, operation: str) -> float:
    send_line(program, operation)
    return float(read_line(program))


def inside() -> Verdict:
    best: dict[str, list[list[float]]] = defaultdict(list)
    with contextlib.ExitStack() as stack:
        program = start_inside(stack)
        for _ in range(INSIDE_ROUNDS):
            best["idle"].append([time_of(program, name) for name in OPERATIONS])
            for option in list(OPTIONS)[:-1]:
                with attached(program.pid, *OPTIONS[option]):
                    best[option].append([time_of(program, name) for name in OPERATIONS])
    table = [["", *OPERATIONS]]
    table += [
        [option, *(f"{min(each):.0f}" for each in zip(*rows))] for option, rows in best.items()
    ]
    print_table("Nanoseconds for an operation of the profiled program, at best", table)
    light, plain, again = (
        min(row[OPERATIONS.index("100 getppids")] for row in best[option])
        for option in (LIGHT, PLAIN, NOISE)
    )
    noise = abs(100 * (again / plain - 1))
    return Verdict(
        f"{LIGHT}, getppid in the target", 100 * (light / plain - 1), 2, "%", noise=noise
    )


def start_under_uprobes(stack: contextlib.ExitStack) -> Process:
    """bpftrace probes every process that maps the file, so this one has a libc of its own."""
    maps = pathlib.Path("/proc/self/maps").read_text().split()
    directory = stack.enter_context(tempfile.TemporaryDirectory(dir=PROGRAMS))
    libc = shutil.copy(next(word for word in maps if word.endswith("/libc.so.6")), directory)
    program = start_inside(stack, libc)
    tracer = stack.enter_context(running("bpftrace", "-e", UPROBES.replace("LIBC", libc)))
    read_line(tracer, "ready")
    return program


def allocations() -> None:
    table = [["", "alone", "interposer, idle", "--alloc", "uprobes (bpftrace)"]]
    for name, library in (("glibc", ""), ("jemalloc", "libjemalloc.so.2")):
        with contextlib.ExitStack() as stack:
            programs = [
                start_inside(stack, library),
                *(start_inside(stack, INTERPOSER, library) for _ in range(2)),
            ]
            stack.enter_context(attached(programs[-1].pid, "--alloc"))
            if not library:
                programs.append(start_under_uprobes(stack))
            rounds = [[time_of(each, "malloc and free") for each in programs] for _ in range(15)]
        table.append([name, *(f"{min(each):.1f}" for each in zip(*rounds)), "-"][: len(table[0])])
    print_table("Nanoseconds for malloc(64) and free, at best", table)


class Example:
    """The SQLite example, which runs only in its turns."""

    def __init__(self, stack: contextlib.ExitStack, flags: list[str]) -> None:
        database = stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")) + "/bank.db"
        preload = f"LD_PRELOAD={INTERPOSER if '--alloc' in flags else ''}"
        words = ("env", preload, BUILD / "examples" / "sqlite_workload", database, 3600)
        self.pid = stack.enter_context(running(*words)).pid
        time.sleep(0.2)
        self.loader = stack.enter_context(attached(self.pid, *flags)).pid
        os.kill(self.pid, signal.SIGSTOP)

    def take_turn(self) -> None:
        os.kill(self.pid, signal.SIGCONT)
        time.sleep(0.02)
        os.kill(self.pid, signal.SIGSTOP)

    def totals(self) -> tuple[int, int, int]:
        """CPU time with the loader's and its helpers', writes (a fixed share of its work) and context switches."""
        process = pathlib.Path(f"/proc/{self.pid}")
        switches = sum(
            int(line.split()[1])
            for status in process.glob("task/*/status")
            for line in status.read_text().splitlines()
            if "ctxt_switches" in line
        )
        writes = int((process / "io").read_text().split("syscw: ")[1].split()[0])
        helpers = pathlib.Path(f"/proc/{self.loader}/task/{self.loader}/children").read_text()
        pids = (self.pid, self.loader, *map(int, helpers.split()))
        return sum(map(cpu_nanos, pids)), writes, switches


def sqlite_round(option: str, switch_nanos: float, timer_share: float) -> float:
    """The plain copy also pays for the other's programs and timer, which is taken off its time."""
    with contextlib.ExitStack() as stack:
        pair = {name: Example(stack, OPTIONS[name]) for name in random.sample([PLAIN, option], 2)}
        before = {name: example.totals() for name, example in pair.items()}
        for _ in range(SQLITE_TURNS):
            for example in pair.values():
                example.take_turn()
        nanos = {}
        for name, example in pair.items():
            cpu, writes, switches = (new - old for new, old in zip(example.totals(), before[name]))
            nanos[name] = (
                cpu - (switches * switch_nanos + cpu * timer_share if name == PLAIN else 0)
            ) / writes
    return 100 * (nanos[option] / nanos[PLAIN] - 1)


def sqlite(switch_nanos: float, timer_share: float) -> list[Verdict]:
    percents = {
        option: [
            sqlite_round(
                option,
                switch_nanos if option in ("--sched", LIGHT) else 0,
                timer_share if "--why" in option else 0,
            )
            for _ in range(SQLITE_ROUNDS)
        ]
        for option in (NOISE, "--sched", LIGHT, "--why", "--alloc")
    }
    table = [list(percents), [spread(each) for each in percents.values()]]
    print_table("The SQLite example's CPU time over a plain attach: median, and quartiles", table)
    return [
        verdict(f"{option}, SQLite example", percents[option], percents[NOISE], limit)
        for option, limit in (("--sched", 2), (LIGHT, 5))
    ]


def run() -> list[Verdict]:
    verdicts, switch_nanos, timer_share = elsewhere()
    verdicts.append(inside())
    allocations()
    return [*verdicts, *sqlite(switch_nanos, timer_share)]
