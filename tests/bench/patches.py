"""--patch with every function timed, beside the other tools that need no rebuild."""

import contextlib
import json
import pathlib
import signal
import statistics
import tempfile
import time

from common import (
    BUILD,
    PROGRAMS,
    SPANBPF,
    Verdict,
    Word,
    attached,
    output_of,
    print_table,
    read_line,
    running,
    send_line,
)
from unmarked import Tool, calls_in_a_round, measure, ours

TURNS = 5
PADDED_TURNS = 101
PADDED_ROUNDS = 200
LEASE_SECONDS = 3
FUNCTIONS = 10_000
EVERY = ("--func", "*", "--patch")


def compare(name: str, program: Word, rounds: int, floor: float) -> tuple[list[str], list[Verdict]]:
    uftrace: list[Word] = ["uftrace", "record", "-P", ".", "--no-libcall", "--no-event"]
    tools = {
        "native": Tool([program, "ROUNDS"], rounds),
        "sampled": Tool(ours(program, *EVERY, "--timing", "sampled"), rounds),
        "exact": Tool(ours(program, *EVERY), rounds),
        "uftrace": Tool([*uftrace, program, "ROUNDS"], rounds // 10),
        "callgrind": Tool(["valgrind", "--tool=callgrind", program, "ROUNDS"], rounds // 10),
    }
    for _ in range(TURNS):
        for tool in tools.values():
            tool.runs.append(measure(tool.words, tool.rounds))
    native, calls = tools.pop("native").seconds, sum(calls_in_a_round(program, *EVERY).values())
    nanos = {each: 1e9 * (tool.seconds - native) / calls for each, tool in tools.items()}
    exact = nanos["exact"]
    return [name, *(f"{each:.1f}" for each in (1e9 * native / calls, *nanos.values()))], [
        Verdict(f"--patch, {name}, over two clock reads", exact / floor, 2, " x"),
        Verdict(f"--patch, {name}, over uftrace", exact / nanos["uftrace"], 0.5, " x"),
        Verdict(f"--patch, {name}, over callgrind", exact / nanos["callgrind"], 0.5, " x"),
        Verdict(
            f"--patch, sampled, {name}, over callgrind",
            nanos["sampled"] / nanos["callgrind"],
            0.1,
            " x",
        ),
    ]


def patching() -> Verdict:
    """The whole of a run that calls none of them, at best."""
    with tempfile.TemporaryDirectory(dir=PROGRAMS) as directory:
        program, seconds = pathlib.Path(directory, "many"), []
        body = "{ for (int i = 0; i < n; i++) x[i] = x[i] > n ? x[i] / n : x[i] * 3; }"
        source = "".join(f"void f_{each}(int *x, int n) {body}\n" for each in range(FUNCTIONS))
        program.with_suffix(".c").write_text(source + "int main(void) { return 0; }")
        output_of("cc", program.with_suffix(".c"), "-o", program)
        for _ in range(TURNS):
            start = time.perf_counter()
            output_of(SPANBPF, "run", "--no-bpf", *EVERY, program)
            seconds.append(time.perf_counter() - start)
    return Verdict(f"patching {FUNCTIONS:,} functions", 1000 * min(seconds), 1000, " ms")


def padded(floor: float) -> list[Verdict]:
    """SQLite built with padding. The copies take short turns, so that noise hits all alike."""
    states = ["plain", "idle", "sampled", "exact", "stopped loader"]
    seconds: dict[str, list[float]] = {state: [] for state in states}
    with contextlib.ExitStack() as stack:
        copies = {
            state: stack.enter_context(
                running(PROGRAMS / f"queries_{'plain' if state == 'plain' else 'padded'}")
            )
            for state in states
        }
        for state in states[2:]:
            timing = "sampled" if state == "sampled" else "exact"
            loader = stack.enter_context(attached(copies[state].pid, *EVERY, "--timing", timing))
        loader.send_signal(signal.SIGSTOP)
        stack.callback(loader.send_signal, signal.SIGCONT)
        time.sleep(LEASE_SECONDS + 1)
        for _ in range(PADDED_TURNS):
            for state, copy in copies.items():
                send_line(copy, str(PADDED_ROUNDS))
                seconds[state].append(float(read_line(copy, "took").split()[1]) / PADDED_ROUNDS)
    calls = sum(calls_in_a_round(PROGRAMS / "queries_plain", *EVERY).values())
    plain = seconds.pop("plain")
    nanos = {state: 1e9 * (min(each) - min(plain)) / calls for state, each in seconds.items()}
    print_table(
        "Nanoseconds for a call under attach --patch, at best",
        [list(nanos), [f"{each:.1f}" for each in nanos.values()]],
    )
    idle = statistics.median(ours / theirs for ours, theirs in zip(seconds["idle"], plain))
    return [
        Verdict("padding, idle, SQLite", 100 * (idle - 1), 2, "%"),
        Verdict("attach --patch, over two clock reads", nanos["exact"] / floor, 2, " x"),
    ]


def run() -> list[Verdict]:
    floor = json.loads(output_of(SPANBPF, "calibrate", "-f", "json"))["clockReadsNanos"]
    programs = {"Duktape": BUILD / "examples" / "javascript", "SQLite": PROGRAMS / "queries_plain"}
    results = [compare(name, program, 2000, floor) for name, program in programs.items()]
    print_table(
        f"Nanoseconds for a call, at best; two clock reads take {floor:.1f}",
        [["", "native", "sampled", "exact", "uftrace", "callgrind"], *(row for row, _ in results)],
    )
    return [
        *(verdict for _, verdicts in results for verdict in verdicts),
        patching(),
        *padded(floor),
    ]
