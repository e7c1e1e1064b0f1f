"""What a loader adds to a fork, and how its own cost grows with the number of processes."""

import contextlib
import os
import pathlib
import signal
import statistics
import time
from dataclasses import dataclass

from common import (
    PROGRAMS,
    Process,
    Verdict,
    Word,
    agent_on,
    attached,
    cpu_nanos,
    memory_mib,
    print_table,
    read_line,
    running,
    send_line,
)

FORKER = PROGRAMS / "forker"
FORKS = 500
ROUNDS = 21
WATCHED_SECONDS = 5


def ask(server: Process, line: str) -> int:
    send_line(server, line)
    return int(read_line(server))


def fork_costs() -> list[Verdict]:
    """Each server is on one CPU, where a fork is cheapest. All of them take turns."""
    with contextlib.ExitStack() as stack:
        names = ["no loader", "no loader again (noise)", "attach --follow-forks", "the agent"]
        servers = {name: stack.enter_context(running(FORKER)) for name in names}
        for server in servers.values():
            ask(server, "fork 1")
            os.sched_setaffinity(server.pid, {max(os.sched_getaffinity(0))})
        stack.enter_context(attached(servers[names[2]].pid, "--follow-forks", "-w", "1s"))
        stack.enter_context(agent_on(servers[names[3]].pid))
        rounds = [
            {name: ask(server, f"fork {FORKS}") for name, server in servers.items()}
            for _ in range(ROUNDS)
        ]
    ratios = {
        name: statistics.median(each[name] / each[names[0]] for each in rounds) for name in names
    }
    micros = {
        name: statistics.median(each[name] for each in rounds) / FORKS / 1e3 for name in names
    }
    rows = [[name, f"{micros[name]:.0f}", f"{ratios[name]:.2f}"] for name in names]
    print_table("A fork, one span, an exit and a wait", [["", "us", "x no loader"], *rows])
    return [Verdict(f"a fork, {name}", ratios[name], 1.5, " x") for name in names[2:]]


def shared_mib(pid: int) -> float:
    """What is resident of the family's shared memory."""
    lines = pathlib.Path(f"/proc/{pid}/maps").read_text().splitlines()
    ranges = [line.split()[0] for line in lines if "memfd:spanbpf" in line]
    files = [os.stat(f"/proc/{pid}/map_files/{each}") for each in ranges]
    return sum({file.st_ino: file.st_blocks for file in files}.values()) / 2048


@dataclass
class Cost:
    attach_millis: float
    percent: float
    mib: float
    stop_millis: float

    def row(self) -> list[str]:
        figures = (self.attach_millis, self.percent, self.mib, self.stop_millis)
        return [f"{figure:.{digits}f}" for figure, digits in zip(figures, (0, 2, 1, 0))]


def cost_of(workers: int, *flags: Word) -> Cost:
    with running(FORKER) as server:
        ask(server, f"start {workers}")
        time.sleep(0.5)
        started = time.monotonic()
        with attached(server.pid, "--follow-forks", "-w", "1s", *flags) as loader:
            attaching = time.monotonic() - started
            time.sleep(1.5)
            before = cpu_nanos(loader.pid)
            time.sleep(WATCHED_SECONDS)
            percent = (cpu_nanos(loader.pid) - before) / WATCHED_SECONDS / 1e7
            mib = memory_mib(loader.pid, "RssAnon") + shared_mib(server.pid)
            started = time.monotonic()
            loader.send_signal(signal.SIGINT)
            loader.communicate()
            return Cost(attaching * 1e3, percent, mib, (time.monotonic() - started) * 1e3)


def growth() -> list[Verdict]:
    few, some, many, probed = (
        cost_of(100),
        cost_of(200),
        cost_of(1000),
        cost_of(200, "--func", "serve"),
    )
    rows = [
        ["100", *few.row()],
        ["200", *some.row()],
        ["1,000", *many.row()],
        ["200, --func", *probed.row()],
    ]
    print_table("Workers", [["", "attach, ms", "% of a core", "MiB", "Ctrl-C, ms"], *rows])
    return [
        Verdict("10 x the workers: attach", many.attach_millis / few.attach_millis, 10, " x"),
        Verdict("10 x the workers: CPU", many.percent / few.percent, 10, " x"),
        Verdict("10 x the workers: memory", many.mib / few.mib, 10, " x"),
        Verdict("Ctrl-C, 200 workers", some.stop_millis, 1000, " ms"),
        Verdict("Ctrl-C, 200 workers, --func", probed.stop_millis, 1000, " ms"),
    ]


def run() -> list[Verdict]:
    return [*fork_costs(), *growth()]
