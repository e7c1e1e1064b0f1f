"""The profilers that need no spans, side by side on one real program: Duktape."""

import contextlib
import json
import os
import pathlib
import re
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field

from common import (
    BUILD,
    PROGRAMS,
    SPANBPF,
    Verdict,
    Word,
    attached,
    memory_mib,
    output_of,
    print_table,
    read_line,
    running,
    send_line,
)

HOOKED = BUILD / "examples" / "javascript_hooked"
PROBED_FUNCTIONS = 20
TRACER_TURNS = 3
SAMPLER_TURNS = 21
SAMPLER_ROUNDS = 1500
HIGH_HERTZ = 4999
BPFTRACE = """ENTRIES { @depth[tid]++; @start[tid, @depth[tid]] = nsecs; }
RETURNS { @nanos[probe] = hist(nsecs - @start[tid, @depth[tid]]); @depth[tid]--; }"""
THOUSAND = """#include <stdio.h>
int main(void) {
    for (int rounds, x = 0; puts("ready"), fflush(stdout), scanf("%d", &rounds) == 1;)
        while (rounds--) { CALLS }
}"""


@dataclass
class Run:
    seconds: float  # of the script, as the program reports them
    cpu_seconds: float  # of every process, from start to exit
    mib: float  # the peak of the largest process
    disk_mib: float


@dataclass
class Tool:
    words: list[Word]
    rounds: int
    calls: float = 0  # that it times in a round
    runs: list[Run] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """For one round, at best."""
        return min(each.seconds for each in self.runs) / self.rounds


def measure(words: list[Word], rounds: int) -> Run:
    """A word that ends in ROUNDS takes the number. The tool writes to its working directory."""
    with tempfile.TemporaryDirectory(dir=PROGRAMS) as directory:
        report = subprocess.run(
            [
                "time",
                "-f",
                "used %U %S %M",
                *(re.sub("ROUNDS$", str(rounds), str(w)) for w in words),
            ],
            cwd=directory,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        ).stderr
        disk = sum(file.stat().st_size for file in pathlib.Path(directory).rglob("*"))
    took, used = re.search(r"took (\S+) s", report), re.search(r"used (\S+) (\S+) (\S+)", report)
    if not took or not used or "non-zero status" in report:
        raise SystemExit(f"{words[0]} failed:\n{report}")
    return Run(float(took[1]), float(used[1]) + float(used[2]), int(used[3]) / 1024, disk / 2**20)


def ours(program: Word, *flags: Word) -> list[Word]:
    return [SPANBPF, "run", "-f", "json", "-o", "profile.json", *flags, program, "ROUNDS"]


def calls_in_a_round(program: Word, *flags: Word) -> dict[str, float]:
    """By function, most first. What the start of the engine calls is left out."""
    counts: Counter[str] = Counter()
    for rounds, sign in ((11, 1), (1, -1)):
        with tempfile.NamedTemporaryFile() as file:
            words = (SPANBPF, "run", "-f", "json", "-o", file.name, *flags, program, rounds)
            subprocess.run([str(word) for word in words], check=True, capture_output=True)
            for span in json.loads(pathlib.Path(file.name).read_text())["spans"]:
                counts[span["name"]] += sign * span["count"]
    return {name: count / 10 for name, count in counts.most_common()}


def tracers(plain: Word) -> dict[str, Tool]:
    counts = calls_in_a_round(plain, "--func", "duk*")
    names = [name for name in counts if name.isidentifier()][:PROBED_FUNCTIONS]
    probed, hooked = sum(counts[name] for name in names), sum(calls_in_a_round(HOOKED).values())
    script = BPFTRACE
    for place, kind in (("ENTRIES", "uprobe"), ("RETURNS", "uretprobe")):
        script = script.replace(place, ",".join(f"{kind}:{plain}:{name}" for name in names))
    objects = (HOOKED.with_name(f"{name}_hooked.o") for name in ("javascript", "duktape"))
    bare = f"{plain}_without_our_hooks"
    output_of("cc", *objects, "-lm", "-o", bare)
    uftrace: list[Word] = ["uftrace", "record", "--no-libcall", "--no-event", bare, "ROUNDS"]
    return {
        "native": Tool([plain, "ROUNDS"], 2000),
        "callgrind": Tool(
            ["valgrind", "--tool=callgrind", plain, "ROUNDS"], 100, sum(counts.values())
        ),
        "hooks, idle": Tool([HOOKED, "ROUNDS"], 500, hooked),
        "hooks": Tool(ours(HOOKED), 200, hooked),
        "uftrace": Tool(uftrace, 200, hooked),
        "--func": Tool(ours(plain, *(f"--func={name}" for name in names)), 50, probed),
        "bpftrace": Tool(["bpftrace", "-e", script, "-c", f"{plain} ROUNDS"], 50, probed),
    }


def compare_tracers(plain: Word) -> list[Verdict]:
    tools = tracers(plain)
    for _ in range(TRACER_TURNS):
        for tool in tools.values():
            tool.runs.append(measure(tool.words, tool.rounds))
    native = tools["native"].seconds
    nanos = {
        name: 1e9 * (tool.seconds - native) / tool.calls
        for name, tool in tools.items()
        if tool.calls
    }
    mib = {name: max(each.mib for each in tool.runs) for name, tool in tools.items()}
    table = [["", "calls", "x native", "ns a call", "all CPU, s", "MiB", "MiB written"]]
    table += [
        [
            name,
            f"{tool.calls * tool.rounds:,.0f}" if tool.calls else "-",
            f"{tool.seconds / native:.1f}",
            f"{nanos[name]:.0f}" if tool.calls else "-",
            f"{min(each.cpu_seconds for each in tool.runs):.2f}",
            f"{mib[name]:.0f}",
            f"{tool.runs[0].disk_mib:.1f}",
        ]
        for name, tool in tools.items()
    ]
    print_table("Tools that see every call, at best", table)
    return [
        Verdict("uftrace, over hooks", nanos["uftrace"] / nanos["hooks"], 2, " x", at_least=True),
        Verdict("--func, over bpftrace", nanos["--func"] / nanos["bpftrace"], 1, " x"),
    ]


def compare_samplers(plain: Word) -> list[Verdict]:
    """The cost at 99 Hz is near the noise, so it is also worked out from a far higher rate."""
    native: list[Word] = [plain, "ROUNDS"]
    gperftools = ["env", "LD_PRELOAD=libprofiler.so.0", "CPUPROFILE=out", "CPUPROFILE_FREQUENCY=99"]
    perf: list[Word] = ["perf", "record", "-qN", "-e", "cpu-clock", "--call-graph", "dwarf", "-F"]
    noise, low, high = "native again (noise)", "--stacks 99", f"--stacks {HIGH_HERTZ}"
    commands = {
        "native": native,
        low: ours(plain, *low.split()),
        noise: native,
        high: ours(plain, *high.split()),
        "gperftools, 99 Hz": [*gperftools, *native],
        "perf, 99 Hz": [*perf, 99, *native],
    }
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for _ in range(SAMPLER_TURNS):
        for name, words in commands.items():
            runs[name].append(measure(words, SAMPLER_ROUNDS))
    quartiles = {
        name: statistics.quantiles(
            100 * (new.seconds / old.seconds - 1) for old, new in zip(runs["native"], each)
        )
        for name, each in runs.items()
    }
    table = [["", "slowdown", "all CPU, s", "MiB", "MiB written"]]
    table += [
        [
            name,
            "{1:+.1f}% ({0:+.1f} to {2:+.1f})".format(*quartiles[name])
            if name != "native"
            else "-",
            f"{statistics.median(run.cpu_seconds for run in each):.2f}",
            f"{max(run.mib for run in each):.0f}",
            f"{each[0].disk_mib:.2f}",
        ]
        for name, each in runs.items()
    ]
    print_table("Samplers: median, and quartiles", table)
    width = (quartiles[noise][2] - quartiles[noise][0]) / 2
    scale = 99 / HIGH_HERTZ
    return [
        Verdict(low, quartiles[low][1], 1, "%", noise=width),
        Verdict(
            f"{low}, scaled from {HIGH_HERTZ} Hz",
            quartiles[high][1] * scale,
            1,
            "%",
            noise=width * scale,
        ),
    ]


def build_thousand(program: pathlib.Path, *flags: Word) -> pathlib.Path:
    """Reads a number of rounds, and calls 1,000 functions in each."""
    source = "".join(f"void f_{n}(volatile int *x) {{ *x += {n}; }}\n" for n in range(1000))
    source += THOUSAND.replace("CALLS", "".join(f"f_{n}(&x);" for n in range(1000)))
    program.with_suffix(".c").write_text(source)
    output_of("cc", "-O2", "-fno-inline", program.with_suffix(".c"), *flags, "-o", program)
    return program


def hooks_memory(directory: str) -> Verdict:
    """Duktape reaches new paths for as long as it runs, so this program has a fixed tree."""
    flags = ("-finstrument-functions", BUILD / "libspanbpf.a", "-pthread")
    program = build_thousand(pathlib.Path(directory, "hooked"), *flags)
    mib = []
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(running(program))
        read_line(target)
        loader = stack.enter_context(attached(target.pid, "-w", "100ms"))
        for rounds in (10_000, 90_000, 900_000):
            send_line(target, str(rounds))
            read_line(target)
            time.sleep(0.5)
            mib.append(memory_mib(target.pid, "VmRSS") + memory_mib(loader.pid, "VmRSS"))
    table = [[f"{10**power:,} calls" for power in (7, 8, 9)], [f"{each:.1f}" for each in mib]]
    print_table("MiB of a hooked program with 1,000 paths, and its loader", table)
    return Verdict("hooks, memory after 100 times the calls", mib[-1] / mib[0], 1.05, " x")


def interrupt(directory: str) -> list[Verdict]:
    """From Ctrl-C until the loader has exited, with both ways of attaching; the worst of 3."""
    program = build_thousand(pathlib.Path(directory, "plain"))
    verdicts = []
    settings: dict[str, list[Word]] = {"one link": [], "tracefs": ["SPANBPF_NO_MULTI_UPROBES=1"]}
    for way, setting in settings.items():
        millis = []
        with running(program) as target:
            read_line(target)
            words = (SPANBPF, "attach", "-p", target.pid, "-o", os.devnull, "--func", "f_*")
            for _ in range(3):
                with running("env", *setting, *words) as loader:
                    read_line(loader, "spanbpf: attached")
                    start = time.monotonic()
                    loader.send_signal(signal.SIGINT)
                    if loader.wait() != 0:
                        raise SystemExit("spanbpf attach failed")
                    millis.append(1000 * (time.monotonic() - start))
        verdicts.append(Verdict(f"detach, 1,000 functions, {way}", max(millis), 2000, " ms"))
    return verdicts


def run() -> list[Verdict]:
    """bpftrace probes every process that maps the file, so the program is a private copy."""
    with tempfile.TemporaryDirectory(dir=PROGRAMS) as directory:
        plain = shutil.copy(BUILD / "examples" / "javascript", directory)
        return [
            *compare_tracers(plain),
            *compare_samplers(plain),
            hooks_memory(directory),
            *interrupt(directory),
        ]
