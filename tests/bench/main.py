"""Runs the benchmarks named as arguments, or all. Exits 1 if a target is missed."""

import os
import pathlib
import platform
import sys
from collections.abc import Callable

import accuracy
import agent
import attaching
import estimates
import families
import formats
import gains
import gate
import hard
import history
import causes
import postgres
import patches
import probes
import spans
import sqlite
import stacks
import unmarked
import viewer
from common import Verdict, print_table

BENCHMARKS: dict[str, Callable[[], list[Verdict]]] = {
    "spans": spans.run,
    "hard": hard.run,
    "accuracy": accuracy.run,
    "estimates": estimates.run,
    "attaching": attaching.run,
    "families": families.run,
    "postgres": postgres.run,
    "probes": probes.run,
    "causes": causes.run,
    "gains": gains.run,
    "unmarked": unmarked.run,
    "stacks": stacks.run,
    "patches": patches.run,
    "sqlite": sqlite.run,
    "agent": agent.run,
    "history": history.run,
    "gate": gate.run,
    "formats": formats.run,
    "viewer": viewer.run,
}


def main() -> int:
    names = sys.argv[1:] or list(BENCHMARKS)
    if not set(names) <= set(BENCHMARKS):
        raise SystemExit(f"choose benchmarks from: {' '.join(BENCHMARKS)}")
    if os.geteuid() != 0 and not set(names) <= {"gate", "formats", "viewer"}:
        raise SystemExit("the benchmarks attach with BPF; run `sudo make bench`")
    lines = pathlib.Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "")
    print(f"{os.cpu_count()} CPUs, {model or platform.machine()}, Linux {platform.release()}")
    verdicts = [verdict for name in names for verdict in BENCHMARKS[name]()]
    print_table("Targets", [["", "target", "measured", ""], *(each.row() for each in verdicts)])
    return 0 if all(verdict.met for verdict in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
