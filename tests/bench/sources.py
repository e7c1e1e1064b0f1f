"""What --sched and --faults cost the profiled program, and every other process."""

import contextlib
import pathlib
import random
import statistics
import tempfile
import time
from collections.abc import Callable

from common import BUILD, PROGRAMS, Verdict, attached, output_of, print_table, read_line, running

ROUNDS = 15
OPTIONS: dict[str, list[str]] = {
    "plain attach": [],
    "plain again (noise)": [],
    "--sched": ["--sched"],
    "--faults": ["--faults"],
}


def sqlite_nanos(pid: int) -> float:
    """Wall time for each write that the example makes, a fixed share of its work; at best."""

    def writes() -> int:
        return int(pathlib.Path(f"/proc/{pid}/io").read_text().split("syscw: ")[1].split()[0])

    samples = []
    for _ in range(10):
        before, start = writes(), time.perf_counter_ns()
        time.sleep(0.05)
        samples.append((time.perf_counter_ns() - start) / (writes() - before))
    return min(samples)


def compare(
    pid: int, measures: dict[str, Callable[[], float]]
) -> dict[str, dict[str, list[float]]]:
    """For each measure and option, the percent by which each round was slower than plain."""
    chance = random.Random(0)
    slowdowns: dict[str, dict[str, list[float]]] = {name: {} for name in measures}
    for _ in range(ROUNDS):
        nanos = {}
        for option in chance.sample(list(OPTIONS), len(OPTIONS)):
            with attached(pid, *OPTIONS[option]):
                nanos[option] = {name: measure() for name, measure in measures.items()}
        for name in measures:
            for option in list(OPTIONS)[1:]:
                ratio = nanos[option][name] / nanos["plain attach"][name]
                slowdowns[name].setdefault(option, []).append(100 * (ratio - 1))
    return slowdowns


def neighbour(*words: str) -> float:
    return min(float(output_of(PROGRAMS / "neighbour", *words)) for _ in range(2))


def run() -> list[Verdict]:
    with running(PROGRAMS / "spans_static") as idle:
        read_line(idle)
        slowdowns = compare(
            idle.pid,
            {"ping-pong elsewhere": neighbour, "faults elsewhere": lambda: neighbour("faults")},
        )
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")) + "/bank.db"
        example = stack.enter_context(
            running(BUILD / "examples" / "sqlite_workload", database, 3600)
        )
        time.sleep(0.5)
        slowdowns |= compare(example.pid, {"SQLite example": lambda: sqlite_nanos(example.pid)})
    table = [["", *list(OPTIONS)[1:]]]
    for name, by_option in slowdowns.items():
        quartiles = (statistics.quantiles(percents) for percents in by_option.values())
        table.append(
            [name, *(f"{mid:+.1f}% ({low:+.1f} to {high:+.1f})" for low, mid, high in quartiles)]
        )
    print_table(f"Slowdown over a plain attach: median of {ROUNDS} rounds, and quartiles", table)
    verdicts = []
    for name, limit in (("ping-pong elsewhere", 3), ("SQLite example", 2)):
        low, _, high = statistics.quantiles(slowdowns[name]["plain again (noise)"])
        slowdown = statistics.median(slowdowns[name]["--sched"])
        verdicts.append(Verdict(f"--sched, {name}", slowdown, limit, "%", noise=(high - low) / 2))
    return verdicts
