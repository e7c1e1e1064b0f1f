"""How near a finding's predicted p99 is to the p99 with the cause really removed."""

import json
import re
import statistics
import subprocess
import tempfile

from common import BUILD, SPANBPF, Verdict, print_table

CAUSES = ("mutex", "file_lock", "slow_server", "busy_thread", "busy_process", "rare_work")
ROUNDS = 7
CAUSE_MILLIS = 4
MICROS = {"ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6}


def p99_and_prediction(cause: str, millis: int) -> tuple[float, float]:
    """In microseconds. With no prediction, the finding promises no change."""
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        words = [SPANBPF, "run", "--why=light", "-o", file.name, BUILD / "tests" / "planted"]
        done = subprocess.run(
            [*map(str, words), cause, str(millis)], check=True, capture_output=True, text=True
        )
        with open(file.name, encoding="utf-8") as saved:
            spans = json.load(saved)["spans"]
    p99 = next(span["p99Nanos"] for span in spans if span["name"] == "request") / 1e3
    said = re.search(r"request's p99 would be about ([\d.]+)(\w+),", done.stderr)
    return p99, float(said[1]) * MICROS[said[2]] if said else p99


def run() -> list[Verdict]:
    rows, near = [["cause", "p99, us", "predicted", "without the cause"]], 0
    for cause in CAUSES:
        rounds = [
            (*p99_and_prediction(cause, CAUSE_MILLIS), p99_and_prediction(cause, 0)[0])
            for _ in range(ROUNDS)
        ]
        before, predicted, after = (statistics.median(column) for column in zip(*rounds))
        near += abs(predicted - after) <= max(0.3 * after, 0.1 * before)
        rows.append([cause, *(f"{micros:,.0f}" for micros in (before, predicted, after))])
    print_table("The gain that a finding predicts", rows)
    return [Verdict("predicted p99s that are near", 100 * near / len(CAUSES), 80, "%", True)]
