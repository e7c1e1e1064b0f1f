"""Time and memory of the commands that work on saved files."""

import json
import pathlib
import random
import subprocess
import tempfile
import time

from common import SPANBPF, Verdict, Word, output_of, print_table

ROUNDS = 5
SIZES = (10_000, 100_000)
FORMATS = (
    "json",
    "tree",
    "tsv",
    "folded",
    "svg",
    "html",
    "pprof",
    "callgrind",
    "speedscope",
    "grafana",
)
# Ten times the paths are also deeper by a level, sort a little slower and miss more caches.
GROWTH_MAX = 15


def window(paths: int, index: int = 0) -> str:
    """A line of JSON in which each path has 8 children, and 4 bins."""
    chance = random.Random(index)
    exclusive = [chance.randrange(1000, 10**6) for _ in range(paths + 1)]
    net = exclusive.copy()
    for path in range(paths, 0, -1):
        net[(path - 1) // 8] += net[path]
    spans = [
        {
            "id": path,
            "name": f"module_{path % 4001}::function",
            "parentId": (path - 1) // 8,
            "totalNanos": net[path],
            "netNanos": net[path],
            "exclusiveNanos": exclusive[path],
            "count": 40,
            "maxNanos": 4096 << path % 8,
            "histogram": [[512 << (path % 8 + step), 10] for step in range(4)],
        }
        for path in range(1, paths + 1)
    ]
    times = {
        "index": index,
        "startUnixNanos": (1_798_182_000 + index) * 10**9,
        "durationNanos": 10**9,
    }
    return json.dumps({"version": 1, "pid": 1, "window": times, "spans": spans}) + "\n"


def cost_of(*words: Word) -> tuple[float, float]:
    """The least seconds of a few runs, and the peak MiB."""
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%M", *map(str, words)],
            check=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        seconds.append(time.perf_counter() - start)
    return min(seconds), int(done.stderr.split()[-1]) / 1024


def growth(files: list[pathlib.Path]) -> list[Verdict]:
    costs = {
        name: [cost_of(SPANBPF, "format", "-f", name, file) for file in files] for name in FORMATS
    }
    costs["diff"] = [cost_of(SPANBPF, "diff", file, file) for file in files]
    table = [["", *(f"{unit}, {size:,}" for unit in ("ms", "MiB") for size in SIZES)]]
    for name, (small, large) in costs.items():
        table.append(
            [
                name,
                f"{1000 * small[0]:.0f}",
                f"{1000 * large[0]:.0f}",
                f"{small[1]:.0f}",
                f"{large[1]:.0f}",
            ]
        )
    print_table("Reading JSON and writing each format, by number of paths", table)
    bytes_a_path = (costs["json"][1][1] - costs["json"][0][1]) * 2**20 / (SIZES[1] - SIZES[0])
    return [
        Verdict(
            f"{what} for 10 times the paths, worst format",
            max(large[column] / small[column] for small, large in costs.values()),
            GROWTH_MAX,
            " x",
        )
        for column, what in enumerate(("time", "memory"))
    ] + [Verdict("memory for a path", bytes_a_path, 600, " bytes")]


def merging(directory: pathlib.Path) -> list[Verdict]:
    table = [["windows", "file, MiB", "seconds", "MiB", "MiB for html"]]
    peaks = []
    for windows in (1, 1000):
        file = directory / "windows.json"
        with file.open("w") as out:
            out.writelines(window(1000, index) for index in range(windows))
        seconds, peak = cost_of(SPANBPF, "format", file)
        html_peak = cost_of(SPANBPF, "format", "-f", "html", file)[1]
        table.append(
            [
                f"{windows:,}",
                f"{file.stat().st_size / 2**20:.1f}",
                f"{seconds:.2f}",
                f"{peak:.1f}",
                f"{html_peak:.1f}",
            ]
        )
        peaks.append(peak)
    print_table("Merging windows of 1,000 paths", table)
    return [
        Verdict("memory for 1,000 windows, over one", peaks[1] / peaks[0], 1.2, " x"),
        Verdict(
            "reading saved windows", file.stat().st_size / 2**20 / seconds, 100, " MiB/s", True
        ),
        Verdict("memory for the page of 1,000 windows", html_peak, 50, " MiB"),
    ]


def against_flamegraph_pl(files: list[pathlib.Path]) -> Verdict:
    listing = output_of("dpkg", "-L", "libdevel-nytprof-perl").splitlines()
    script = next(path for path in listing if path.endswith("/flamegraph.pl"))
    table = [["paths", "flamegraph.pl, ms", "frames", "spanbpf, ms", "frames"]]
    speedups = []
    for size, file in zip(SIZES, files):
        folded = file.with_suffix(".folded")
        output_of(SPANBPF, "format", file, "-o", folded)
        commands: list[list[Word]] = [
            ["perl", script, folded],
            [SPANBPF, "format", "-f", "svg", folded],
        ]
        seconds = [cost_of(*words)[0] for words in commands]
        row = [f"{size:,}"]
        for words, each in zip(commands, seconds):
            row += [f"{1000 * each:.0f}", f"{output_of(*words).count('<title>'):,}"]
        table.append(row)
        speedups.append(seconds[0] / seconds[1])
    print_table("A flame graph from the same folded file", table)
    return Verdict("flamegraph.pl, over svg", min(speedups), 5, " x", at_least=True)


def run() -> list[Verdict]:
    with tempfile.TemporaryDirectory() as name:
        directory = pathlib.Path(name)
        files = [directory / f"{size}.json" for size in SIZES]
        for size, file in zip(SIZES, files):
            file.write_text(window(size))
        return [*growth(files), *merging(directory), against_flamegraph_pl(files)]
