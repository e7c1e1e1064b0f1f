"""How near a finding's predicted p99 is to the p99 with the cause really removed."""

import json
import statistics
import subprocess
import tempfile

from common import BUILD, SPANBPF, Verdict, print_table

CAUSES = """mutex rwlock condition library_spinlock own_spinlock file_lock slow_server busy_thread
unmarked_thread busy_process herd rare_span rare_function large_input fresh_pages cold_file slow_disk
mmap_lock housekeeping""".split()
ROUNDS = 7
CAUSE_SIZE = 4


def p99_and_prediction(cause: str, size: int) -> tuple[float, float]:
    """In microseconds. With no prediction, the finding promises no change."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        words = [SPANBPF, "run", "--why=light", BUILD / "tests" / "planted", cause, size]
        done = subprocess.run([*map(str, words)], check=True, capture_output=True, cwd=directory)
    window = json.loads(done.stdout.splitlines()[-1])
    span = next(span for span in window["spans"] if span["name"] in ("request", "queued"))
    gains = [each["gain"] for each in window["findings"] if each["span"].startswith(span["name"])]
    is_predicted = gains and gains[0]["percentile"] == "p99"
    p99 = span["p99Nanos"]
    return p99 / 1e3, (gains[0]["predictedNanos"] if is_predicted else p99) / 1e3


def run() -> list[Verdict]:
    rows, near = [["cause", "p99, us", "predicted", "without the cause"]], 0
    for cause in CAUSES:
        rounds = [
            (*p99_and_prediction(cause, CAUSE_SIZE), p99_and_prediction(cause, 0)[0])
            for _ in range(ROUNDS)
        ]
        before, predicted, after = (statistics.median(column) for column in zip(*rounds))
        near += abs(predicted - after) <= max(0.3 * after, 0.1 * before)
        rows.append([cause, *(f"{micros:,.0f}" for micros in (before, predicted, after))])
    print_table("The gain that a finding predicts", rows)
    return [Verdict("predicted p99s that are near", 100 * near / len(CAUSES), 80, "%", True)]
