"""The agent with a week of history: what it costs, and how quickly each range opens."""

import contextlib
import os
import pathlib
import statistics
import subprocess
import tempfile
import time

from agent import WINDOW_SECONDS, Agent
from browser import start_chromium
from common import PROGRAMS, Verdict, print_table

PATHS = 1000
WEEK_SECONDS = 7 * 86400
ROUNDS = 5
# The week ends this long after its making begins, so that the agent goes on from it.
MAKING_SECONDS = 420
RANGES = {
    "last 15 minutes": "last=15m",
    "last hour": "last=1h",
    "last day": "last=1d",
    "the week": "last=7d",
    "an hour, 6 days ago": "from=6d1h&to=6d",
    "5 days, from within": "from=6d7h13m&to=1d2h41m",
    "the week's latency": "last=7d&view=latency&path=handler+0",
}


def make_week(state: str) -> None:
    """Real windows, each with as many calls as one of 10 s, are repeated for a week."""
    with contextlib.ExitStack() as stack:
        agent = Agent(stack, PATHS, 0.6)
        with agent.targets(1, 5):
            time.sleep(22)
            windows = agent.get("/windows?last=20s")
    folder = pathlib.Path(state) / "history"
    folder.mkdir()
    words = [WEEK_SECONDS // WINDOW_SECONDS, WINDOW_SECONDS, 256, int(time.time()) + MAKING_SECONDS]
    program = (PROGRAMS / ".." / "tests" / "past").resolve()
    subprocess.run([program, *map(str, words)], input=windows, text=True, cwd=folder, check=True)
    time.sleep(max(0.0, words[-1] - time.time()))


def time_ranges(agent: Agent) -> list[tuple[str, float, float, float]]:
    """For each range, the seconds of the agent's answer and of the whole load, and its MiB."""
    results = []
    with start_chromium() as page:
        for name, query in RANGES.items():
            answers, loads = [], []
            for _ in range(ROUNDS):
                page.get("about:blank")
                start = time.monotonic()
                size = len(agent.get("/?" + query))
                answers.append(time.monotonic() - start)
                start = time.monotonic()
                page.get(f"{agent.url}/?{query}")
                if not page.execute_script("return viewer.model.width[0]"):
                    raise SystemExit(f"the page for {query} is empty")
                loads.append(time.monotonic() - start)
            results.append(
                (name, statistics.median(answers), statistics.median(loads), size / 2**20)
            )
    return results


def run() -> list[Verdict]:
    with contextlib.ExitStack() as stack:
        state = os.environ.get("WEEK") or stack.enter_context(tempfile.TemporaryDirectory())
        if not os.path.exists(f"{state}/history"):
            make_week(state)
        agent = Agent(stack, PATHS, WINDOW_SECONDS, state=state)
        with agent.targets(1, 100):
            # Sixteen windows include the sums of two levels.
            cost = agent.steady_cost(16)
            ranges = time_ranges(agent)
            peak_mib = agent.mib("VmHWM")
        mib = (
            sum(each.stat().st_size for each in pathlib.Path(state, "history").iterdir()) / 2**20
        )
    print_table(
        f"A week of {PATHS:,} paths, in {mib:.0f} MiB",
        [
            ["", "the agent's answer", "until it is drawn", "MiB"],
            *(
                [name, f"{1000 * answer:.0f} ms", f"{1000 * load:.0f} ms", f"{size:.1f}"]
                for name, answer, load, size in ranges
            ),
        ],
    )
    print(
        f"\nThe agent: {cost.peak_mib:.1f} MiB while it collects, {peak_mib:.0f} MiB with the page"
    )
    return [
        Verdict(
            "a week of history: the slowest range",
            1000 * max(each[2] for each in ranges),
            1000,
            " ms",
        ),
        Verdict("a week of history: the agent's CPU", cost.percent, 0.5, "% of a core"),
        Verdict("a week of history: its files", mib, 256, " MiB"),
    ]
