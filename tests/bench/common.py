"""What the benchmarks share: processes that end with the run, their costs, and verdicts."""

import contextlib
import os
import pathlib
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = ROOT / os.environ.get("BUILD", "build")
PROGRAMS = BUILD / "bench"
SPANBPF = BUILD / "spanbpf"

Word = str | int | pathlib.Path
Process = subprocess.Popen[str]


@dataclass
class Verdict:
    name: str
    measured: float
    limit: float
    unit: str
    at_least: bool = False
    noise: float = 0  # a result this near the limit says nothing

    @property
    def met(self) -> bool:
        return self.measured >= self.limit if self.at_least else self.measured <= self.limit

    def row(self) -> list[str]:
        bound = "at least" if self.at_least else "at most"
        return [
            self.name,
            f"{bound} {self.limit:g}{self.unit}",
            f"{self.measured:.3g}{self.unit}",
            "too noisy to tell"
            if abs(self.measured - self.limit) < self.noise
            else "met"
            if self.met
            else "MISSED",
        ]


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """Prints Markdown; the first row is the heading."""
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    print(f"\n{title}\n")
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")
    print(end="", flush=True)


def output_of(*words: Word) -> str:
    return subprocess.run(
        [str(word) for word in words], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@contextlib.contextmanager
def running(*words: Word) -> Iterator[Process]:
    """Its standard error is mixed into its output."""
    with subprocess.Popen(
        [str(word) for word in words],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def read_line(process: Process, start: str = "") -> str:
    """The next line that begins with `start`."""
    assert process.stdout
    skipped = ""
    while line := process.stdout.readline():
        if line.startswith(start):
            return line
        skipped += line
    raise SystemExit(f"{process.args!r} ended too soon:\n{skipped}")


def send_line(process: Process, line: str) -> None:
    assert process.stdin
    process.stdin.write(line + "\n")
    process.stdin.flush()


@contextlib.contextmanager
def attached(pid: int, *flags: Word) -> Iterator[Process]:
    with running(SPANBPF, "attach", "-p", pid, "-o", os.devnull, *flags) as loader:
        read_line(loader, "spanbpf: attached")
        yield loader
        loader.send_signal(signal.SIGINT)
        if loader.wait() != 0:
            raise SystemExit("spanbpf attach failed")


@contextlib.contextmanager
def agent_on(pid: int, *flags: Word) -> Iterator[Process]:
    with tempfile.TemporaryDirectory() as state:
        words = ["-p", str(pid), "--state-dir", state, "--listen", "127.0.0.1:0"]
        with running(SPANBPF, "agent", *words, *flags) as agent:
            while "attached to" not in read_line(agent):
                pass
            yield agent
            agent.terminate()
            agent.communicate()


def cpu_nanos(pid: int) -> int:
    """Of all its threads, the exited ones too. The clock's id is clock_getcpuclockid's."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def memory_mib(pid: int, field: str = "VmHWM") -> float:
    for line in pathlib.Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(field + ":"):
            return int(line.split()[1]) / 1024
    raise SystemExit(f"process {pid} has ended")
