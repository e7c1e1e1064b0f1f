"""The shapes that cost a span most, and what a snapshot of a large program costs the loader."""

import contextlib
import json
import statistics
import time

from common import (
    PROGRAMS,
    SPANBPF,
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

SHAPES = [
    "1,000 children in turn",
    "at random",
    "depth 100",
    "dynamic name",
    "label",
    "fiber switch",
]
ROUNDS = 31
WINDOWS = 7


def measure_shapes() -> list[Verdict]:
    with contextlib.ExitStack() as stack:
        drivers: dict[str, Process] = {}
        for timing in ("idle", "exact", "sampled"):
            driver = drivers[timing] = stack.enter_context(running(PROGRAMS / "hard_shapes"))
            read_line(driver, "ready")
            if timing != "idle":
                stack.enter_context(attached(driver.pid, "--timing", timing))
        samples: dict[str, list[list[float]]] = {timing: [] for timing in drivers}
        for _ in range(ROUNDS):
            for timing, driver in drivers.items():
                send_line(driver, "")
                samples[timing].append([float(word) for word in read_line(driver).split()])
                read_line(driver, "ready")
    rows = [
        [timing, *(f"{statistics.median(column):.1f}" for column in zip(*rounds))]
        for timing, rounds in samples.items()
    ]
    print_table("Nanoseconds for one span, in the hard shapes", [["", *SHAPES], *rows])
    floor = json.loads(output_of(SPANBPF, "calibrate", "-f", "json"))["clockReadsNanos"]
    # A switch is to cost half of the 43 and 123 ns that it did where two clock reads take 22.8.
    limits = {"dynamic name": (0.4, 2), "label": (0.4, 2), "fiber switch": (0.94, 2.7)}
    return [
        Verdict(
            f"{shape}, {timing}, over two clock reads",
            statistics.median(each[SHAPES.index(shape)] for each in samples[timing]) / floor,
            limit,
            " x",
        )
        for shape, pair in limits.items()
        for timing, limit in zip(("idle", "exact"), pair)
    ]


def measure_snapshots() -> float:
    """The loader's CPU time from one window to the next."""
    millis: dict[int, float] = {}
    with running(PROGRAMS / "many_nodes") as program:
        read_line(program, "ready")
        with running(SPANBPF, "attach", "-p", program.pid, "-w", "1s", "-f", "json") as loader:
            read_line(loader, "spanbpf: attached")
            for threads in (256, 26, 0):
                used = []
                for _ in range(WINDOWS + 1):
                    before = cpu_nanos(loader.pid)
                    for _ in range(3):
                        send_line(program, str(threads))
                        read_line(program, "ready")
                    read_line(loader, "{")
                    time.sleep(0.02)
                    used.append((cpu_nanos(loader.pid) - before) / 1e6)
                millis[threads] = statistics.median(used[1:])
    rows = [
        ["threads that ran", *map(str, millis)],
        ["ms", *(f"{each:.1f}" for each in millis.values())],
    ]
    print_table("A window of 102,400 nodes in 256 threads", rows)
    return millis[256]


def run() -> list[Verdict]:
    return [
        *measure_shapes(),
        Verdict("a window of 100,000 nodes", measure_snapshots(), 100, " ms"),
    ]
