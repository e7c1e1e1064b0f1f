"""How often `diff --fail-above` is wrong, with runs made in turn as docs/ci.md says."""

import pathlib
import subprocess
import tempfile

from common import PROGRAMS, SPANBPF, Verdict, print_table

COMPARISONS = 100
RUNS = (5, 20, 50)
SIDES = {"old": 0, "same": 0, "slower": 20}


def one_run(percent: int) -> bytes:
    words = [str(SPANBPF), "run", "--no-bpf", "--", str(PROGRAMS / "gated"), str(percent)]
    return subprocess.run(words, check=True, capture_output=True).stdout


def fails(directory: pathlib.Path, old: list[bytes], new: list[bytes]) -> bool:
    files = [directory / "old", directory / "new"]
    for file, runs in zip(files, (old, new)):
        file.write_bytes(b"".join(runs))
    words = [str(word) for word in (SPANBPF, "diff", "--fail-above", "10%", *files)]
    done = subprocess.run(words, check=False, capture_output=True)
    if done.returncode and b"regression" not in done.stderr:
        raise SystemExit(done.stderr.decode())
    return done.returncode != 0


def run() -> list[Verdict]:
    failures = {(side, count): 0 for side in ("same", "slower") for count in RUNS}
    with tempfile.TemporaryDirectory() as directory:
        for _ in range(COMPARISONS):
            runs: dict[str, list[bytes]] = {side: [] for side in SIDES}
            for _ in range(RUNS[-1]):
                for side, percent in SIDES.items():
                    runs[side].append(one_run(percent))
            for side, count in failures:
                failures[side, count] += fails(
                    pathlib.Path(directory), runs["old"][:count], runs[side][:count]
                )
    print_table(
        f"Builds that a gate of 10% failed, of {COMPARISONS}",
        [
            ["runs a side", *map(str, RUNS)],
            ["the same program", *(str(failures["same", count]) for count in RUNS)],
            ["one step 20% longer", *(str(failures["slower", count]) for count in RUNS)],
        ],
    )
    false_alarms = max(failures["same", count] for count in RUNS)
    return [
        Verdict("gate: false alarms", false_alarms, 1, " in 100"),
        Verdict("gate: a 20% slowdown caught", failures["slower", RUNS[-1]], 95, " in 100", True),
    ]
