"""How near net time comes to the same work with no spans."""

import json
import statistics

from common import PROGRAMS, SPANBPF, Verdict, output_of, print_table

RUNS = 7
CASES = {"after": "children after the work", "among": "25 ns of the work before each child"}


def run() -> list[Verdict]:
    samples: dict[str, list[tuple[float, float, float]]] = {name: [] for name in CASES}
    for _ in range(RUNS):
        lines = output_of(SPANBPF, "run", "--", PROGRAMS / "parent").splitlines()
        truth, window = (json.loads(line) for line in lines)
        for span in window["spans"]:
            if span["name"] in CASES:
                means = (span["totalNanos"] / span["count"], span["netNanos"] / span["count"])
                samples[span["name"]].append((truth[span["name"]], *means))
    errors = {
        name: sorted(100 * (net / truth - 1) for truth, _, net in runs)
        for name, runs in samples.items()
    }
    table = [["", "no spans, us", "total, us", "net, us", "median error", "range"]]
    for name, runs in samples.items():
        table.append(
            [CASES[name], *(f"{statistics.median(column) / 1000:.1f}" for column in zip(*runs))]
            + [f"{statistics.median(errors[name]):+.1f}%"]
            + [f"{errors[name][0]:+.1f}% to {errors[name][-1]:+.1f}%"]
        )
    print_table(f"A parent with 2,000 empty children, {RUNS} runs", table)
    worst = max(abs(error) for error in errors["after"])
    return [Verdict("error in a parent's net time, worst run", worst, 10, "%")]
