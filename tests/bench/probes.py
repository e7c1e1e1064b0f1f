"""What the presets cost Debian's PostgreSQL and Redis, beside bpftrace on the same probes."""

import contextlib
import glob
import pathlib
import re
import shutil
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator

from common import (
    ROOT,
    SPANBPF,
    Verdict,
    attached,
    cpu_nanos,
    output_of,
    print_table,
    read_line,
    running,
)
from postgres import AS_NOBODY

ROUNDS = 9
SECONDS = 3
REQUESTS = 200_000
READY = 'interval:ms:100 /!@ready/ { @ready = 1; printf("ready\\n"); }'

Tool = Callable[[], contextlib.AbstractContextManager[object]]


@contextlib.contextmanager
def tracing(script: str, *flags: str) -> Iterator[None]:
    with running("bpftrace", *flags, "-e", script + READY) as tracer:
        read_line(tracer, "ready")
        yield
        tracer.send_signal(signal.SIGINT)
        if "@sums0[" not in tracer.communicate()[0]:
            raise SystemExit("bpftrace timed no call")


def timing(start: str, ends: list[str], number: int, name: str) -> str:
    """A script that gives a count, a sum and a histogram for each name, but no tree."""
    key = f"[tid, {number}]"
    return f"""{start} {{ @since{key} = nsecs; @name{number}[tid] = {name}; }}
{", ".join(ends)} /@since{key}/ {{
    @times{number}[@name{number}[tid]] = hist(nsecs - @since{key});
    @sums{number}[@name{number}[tid]] = sum(nsecs - @since{key});
    delete(@since{key});
}}
"""


def script_of_preset(program: str) -> str:
    """The preset's pairs with their usual ends. bpftrace cannot take the literals out of a name."""
    preset = (ROOT / "presets" / "postgresql.yaml").read_text()
    pairs = dict.fromkeys(re.findall(r"usdt: (\S+), (\S+?),?\s", preset))
    parts = [
        timing(
            f"usdt:{program}:{start}",
            [f"usdt:{program}:{end}"],
            number,
            "str(arg0, 24)" if number == 0 else "0",
        )
        for number, (start, end) in enumerate(pairs)
    ]
    flush = f"{program}:XLogFlush"
    return "".join(parts) + timing(f"uprobe:{flush}", [f"uretprobe:{flush}"], len(parts), "0")


def compare(
    tools: dict[str, Tool], measure: Callable[[], float]
) -> dict[str, list[tuple[float, float]]]:
    """Each figure with a tool, and the mean of the two without it on either side."""
    alone, results = measure(), dict[str, list[tuple[float, float]]]()
    for _ in range(ROUNDS):
        for name, tool in tools.items():
            with tool():
                watched = measure()
            before, alone = alone, measure()
            results.setdefault(name, []).append((watched, (before + alone) / 2))
    return results


def pgbench(directory: str) -> dict[str, list[float]]:
    """bpftrace probes every process of a file, so the server is a private copy."""
    tools = max(glob.glob("/usr/lib/postgresql/*/bin"))
    copy = pathlib.Path(directory + tools)
    copy.mkdir(parents=True)
    program = shutil.copy(f"{tools}/postgres", copy)
    (copy.parent / "lib").symlink_to(f"{tools}/../lib")
    pathlib.Path(directory, "usr/share").symlink_to("/usr/share")
    data = ["-D", f"{directory}/data"]
    output_of(*AS_NOBODY, f"{tools}/initdb", *data, "-U", "bench", "-A", "trust", "--no-sync")
    client = [f"{tools}/pgbench", "-h", directory, "-U", "bench", "postgres"]

    def rate() -> float:
        return float(
            re.findall(r"tps = ([\d.]+)", output_of(*client, "-n", "-c", 2, "-T", SECONDS))[0]
        )

    with running(
        *AS_NOBODY, program, *data, "-k", directory, "--listen_addresses=", "--log_checkpoints=off"
    ) as server:
        while "ready to accept" not in read_line(server):
            pass
        with running(*client, "-i", "-q", "-s", 4) as filling:
            filling.communicate()
        results = compare(
            {
                "--preset postgresql": lambda: attached(server.pid, "--preset", "postgresql"),
                "bpftrace": lambda: tracing(script_of_preset(program)),
            },
            rate,
        )
        server.send_signal(signal.SIGINT)
        server.communicate()
    return {name: [100 * (1 - new / old) for new, old in each] for name, each in results.items()}


def redis(directory: str) -> tuple[dict[str, list[float]], float]:
    """Microseconds of the server's CPU time that a tool adds to a GET, and what ours says it adds."""
    program = shutil.copy("/usr/bin/redis-server", directory)
    socket, getter = f"{directory}/socket", f"{program}:getCommand"
    with running(program, "--port", 0, "--unixsocket", socket, "--save", "") as server:
        time.sleep(0.5)

        def micros() -> float:
            before = cpu_nanos(server.pid)
            output_of("redis-benchmark", "-s", socket, "-n", REQUESTS, "-P", 16, "-t", "get", "-q")
            return (cpu_nanos(server.pid) - before) / REQUESTS / 1000

        results = compare(
            {
                "--func": lambda: attached(server.pid, "--func", "getCommand"),
                "bpftrace": lambda: tracing(
                    timing(f"uprobe:{getter}", [f"uretprobe:{getter}"], 0, "0")
                ),
            },
            micros,
        )
        with running(
            SPANBPF,
            "attach",
            "-p",
            server.pid,
            "--func",
            "getCommand",
            "-w",
            "100ms",
            "-o",
            "/dev/null",
        ) as loader:
            read_line(loader, "spanbpf: attached")
            micros()
            loader.send_signal(signal.SIGINT)
            said = re.findall(r"by about (\d+)%", loader.communicate()[0])[0]
    plain = statistics.median(old for _, old in results["--func"])
    return {name: [new - old for new, old in each] for name, each in results.items()}, plain * int(
        said
    ) / 100


def run() -> list[Verdict]:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        shutil.chown(directory, 65534)
        percents = {name: statistics.quantiles(each) for name, each in pgbench(directory).items()}
        added, said = redis(directory)
    micros = {name: statistics.quantiles(each) for name, each in added.items()}
    rows = [
        [f"pgbench, {name}", *(f"{each:+.1f}%" for each in row)] for name, row in percents.items()
    ]
    rows += [
        [f"a GET of Redis, {name}", *(f"{each:+.2f} us" for each in row)]
        for name, row in micros.items()
    ]
    print_table("What probes cost a server", [["", "first quartile", "median", "third"], *rows])
    low, ours, high = percents["--preset postgresql"]
    noise = (high - low) / 3
    return [
        Verdict("--preset postgresql, pgbench", ours, 5, "%", noise=noise),
        Verdict(
            "--preset postgresql, less bpftrace's",
            ours - percents["bpftrace"][1],
            0,
            "%",
            noise=noise,
        ),
        Verdict(
            "--func on Redis, over bpftrace", micros["--func"][1] / micros["bpftrace"][1], 1, " x"
        ),
        Verdict(
            "--func on Redis, real cost over the stated", micros["--func"][1] / said, 1.25, " x"
        ),
    ]
