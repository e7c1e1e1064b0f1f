"""What the agent costs while it serves, pushes and watches triggers, and that this stays flat."""

import contextlib
import http.server
import json
import pathlib
import re
import shutil
import signal
import statistics
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass

from common import (
    PROGRAMS,
    SPANBPF,
    Verdict,
    cpu_nanos,
    memory_mib,
    print_table,
    read_line,
    running,
)

WINDOW_SECONDS = 10
WINDOWS = 10_000
RESTARTS = 500


class Sink(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@dataclass
class Cost:
    percent: float
    mib: float
    peak_mib: float


class Agent:
    def __init__(
        self,
        stack: contextlib.ExitStack,
        paths: int,
        window_seconds: float,
        sched: bool = False,
        state: str = "",
    ) -> None:
        """Without a `state` directory it has a small history, which is soon full."""
        self.sched = sched
        self.history = {} if state else {"history_size": "8MiB"}
        directory = pathlib.Path(state or stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Sink))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        self.program = pathlib.Path(shutil.copy(PROGRAMS / "busy_paths", directory))
        self.file, self.port, self.paths = directory / "agent.yaml", server.server_port, paths
        self.write_settings(window_seconds)
        self.process = stack.enter_context(running(SPANBPF, "agent", "-c", self.file))
        stack.callback(self.process.wait)
        stack.callback(self.process.terminate)
        self.url = read_line(self.process, "spanbpf: listening").split()[-1]
        children = pathlib.Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        self.pids = [self.process.pid, int(children.read_text())]

    def write_settings(self, window_seconds: float) -> None:
        """All that goes by the window keeps its proportion to it. Every path has its series."""
        never = {"abs": "1h", "span": "step 1"}
        settings = {
            "targets": [{"exe": str(self.program)}],
            "window": window_seconds,
            "collect": {"sched": self.sched},
            "state_directory": str(self.file.parent),
            "listen": {"address": ":0", "max_series": 50 * self.paths, **self.history},
            "push": {"url": f"127.0.0.1:{self.port}", "interval": window_seconds},
            "triggers": [{"watch": name, "abs": "200%"} for name in ("cpu", "rss", "threads")]
            + [{"watch": name, **never} for name in ("p99", "age")],
            "dumps": {"before": 6 * window_seconds, "crashes": False},
        }
        self.file.write_text(json.dumps(settings))

    @contextlib.contextmanager
    def targets(self, count: int, rest_millis: int) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            processes = [
                stack.enter_context(running(self.program, self.paths, rest_millis))
                for _ in range(count)
            ]
            for _ in processes:
                read_line(self.process, "spanbpf: busy_paths: attached")
            yield
            for process in processes:
                process.terminate()

    def get(self, route: str) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.url + route) as answer:
            return str(answer.read().decode())

    def metric(self, name: str) -> float:
        return sum(
            map(
                float, re.findall(rf"^spanbpf_{name}\S* (\S+)$", self.get("/metrics"), re.MULTILINE)
            )
        )

    def mib(self, field: str = "VmRSS") -> float:
        """Of both processes, and of the BPF maps and programs in the kernel."""
        locked = 0
        for file in pathlib.Path(f"/proc/{self.process.pid}/fdinfo").iterdir():
            with contextlib.suppress(OSError):
                locked += sum(map(int, re.findall(r"memlock:\s*(\d+)", file.read_text())))
        # Mapped maps are among those, and a ring is mapped twice.
        maps = pathlib.Path(f"/proc/{self.process.pid}/smaps").read_text()
        mapped = sum(map(int, re.findall(r"bpf-map\n(?:.*\n)+?Rss:\s*(\d+)", maps)))
        return (
            sum(memory_mib(pid, field) for pid in self.pids) + locked / 2**20 - mapped / 2**10
        )

    def fill_history(self) -> None:
        while self.metric("history_bytes") < 6.3 * 2**20 - 150 * self.paths:
            time.sleep(2)

    def steady_cost(self, windows: int) -> Cost:
        """With real windows, and a scrape for each."""
        self.write_settings(WINDOW_SECONDS)
        self.process.send_signal(signal.SIGHUP)
        read_line(self.process, "spanbpf: reloaded")
        # Loading BPF has a peak of its own, at the start, when the history is still empty.
        pathlib.Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
        time.sleep(WINDOW_SECONDS)
        start, used = time.monotonic(), sum(map(cpu_nanos, self.pids))
        for window in range(windows):
            self.get("/metrics")
            time.sleep(start + (window + 1) * WINDOW_SECONDS - time.monotonic())
        percent = (sum(map(cpu_nanos, self.pids)) - used) / (time.monotonic() - start) / 1e7
        if self.metric("push_failures_total"):
            raise SystemExit("the agent could not push")
        return Cost(percent, self.mib(), self.mib("VmHWM"))


def age(agent: Agent) -> tuple[float, float]:
    """The memory in the second tenth of the restarts, when the history is full, and in the last."""
    readings = []
    for restart in range(RESTARTS):
        with agent.targets(1, 5):
            time.sleep(WINDOWS / RESTARTS * 0.02)
            if restart % 5 == 0:
                agent.get("/metrics")
            readings.append(agent.mib())
    with agent.targets(1, 5):
        while agent.metric("windows_total") < WINDOWS:
            time.sleep(1)
    tenth = RESTARTS // 10
    return statistics.median(readings[tenth : 2 * tenth]), statistics.median(readings[-tenth:])


def larger(paths: int, processes: int, sched: bool = False) -> Cost:
    with contextlib.ExitStack() as stack:
        agent = Agent(stack, paths, 0.3, sched)
        with agent.targets(processes, 100 + processes):
            agent.fill_history()
            cost = agent.steady_cost(4)
    return cost


def run() -> list[Verdict]:
    with contextlib.ExitStack() as stack:
        agent = Agent(stack, 1000, 0.02)
        early, late = age(agent)
        with agent.targets(1, 100):
            base = agent.steady_cost(4)
        windows, lost = agent.metric("windows_total"), agent.metric("agent_lost_windows_total")
    wide, many = larger(10_000, 1), larger(1000, 100)
    rows = [["", "share of a core", "memory", "at its peak"]]
    for name, cost in (
        ("1,000 paths", base),
        ("1,000 paths, `--sched`", larger(1000, 1, sched=True)),
        ("10,000 paths", wide),
        ("1,000 paths in each of 100 processes", many),
    ):
        rows.append(
            [name, f"{cost.percent:.2f}%", f"{cost.mib:.1f} MiB", f"{cost.peak_mib:.1f} MiB"]
        )
    print_table("The agent", rows)
    print(
        f"\n{windows:,.0f} windows ({lost:.0f} lost), {RESTARTS} restarts: {early:.1f} MiB, then {late:.1f} MiB"
    )
    return [
        Verdict("agent, 1,000 paths: CPU", base.percent, 0.5, "% of a core"),
        Verdict("agent, 1,000 paths: peak memory", base.peak_mib, 50, " MiB"),
        Verdict("agent: memory after 10,000 windows and 500 restarts", late / early, 1.05, " x"),
        Verdict("agent, 10 x the paths: CPU", wide.percent / base.percent, 10, " x"),
        Verdict("agent, 10 x the paths: memory", wide.mib / base.mib, 10, " x"),
        Verdict("agent, 100 x the processes: CPU", many.percent / base.percent, 100, " x"),
        Verdict("agent, 100 x the processes: memory", many.mib / base.mib, 100, " x"),
    ]
