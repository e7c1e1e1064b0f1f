"""PostgreSQL with a new process for each transaction, which is a hard case for a loader."""

import contextlib
import re
import shutil
import signal
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

from common import (
    PROGRAMS,
    SPANBPF,
    Verdict,
    Word,
    agent_on,
    output_of,
    print_table,
    read_line,
    running,
)

ROUNDS = 15
SECONDS = 2
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
TOOLS = PROGRAMS / "postgres" / "bin"


@dataclass
class Server:
    pid: int
    directory: str

    def pgbench(self, *flags: Word) -> list[Word]:
        return [TOOLS / "pgbench", "-h", self.directory, "-U", "bench", *flags, "postgres"]

    def load(self, seconds: int) -> list[Word]:
        return self.pgbench("-n", "-C", "-S", "-c", 2, "-T", seconds)

    def rate(self) -> float:
        return float(re.findall(r"tps = ([\d.]+)", output_of(*self.load(SECONDS)))[0])


@contextlib.contextmanager
def serving(is_marked: bool) -> Iterator[Server]:
    """It listens only on a socket in its own directory."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.chown(directory, 65534)
        library = shutil.copy(PROGRAMS / "libmarked_send.so", directory)
        data = ["-D", f"{directory}/data"]
        output_of(*AS_NOBODY, TOOLS / "initdb", *data, "-U", "bench", "-A", "trust", "--no-sync")
        preload = ["env", f"LD_PRELOAD={library if is_marked else ''}"]
        words = [*data, "-k", directory, "-c", "listen_addresses=", "-c", "fsync=off"]
        with running(*AS_NOBODY, *preload, TOOLS / "postgres", *words) as process:
            while "ready to accept" not in read_line(process):
                pass
            server = Server(process.pid, directory)
            with running(*server.pgbench("-i", "-q")) as filling:
                filling.communicate()
            yield server
            process.send_signal(signal.SIGINT)
            process.communicate()


def slowdowns(server: Server, *flags: Word) -> list[float]:
    """In percent. Each run under the agent is compared with the runs on either side of it."""
    alone, percents = [server.rate()], []
    for _ in range(ROUNDS):
        with agent_on(server.pid, *flags):
            time.sleep(0.3)
            watched = server.rate()
        alone.append(server.rate())
        percents.append(100 * (1 - watched / statistics.mean(alone[-2:])))
    return percents


def seconds_of_attach(server: Server) -> float:
    with running(*server.load(60)):
        words = ["-d", "4", "--follow-forks", "--func", "PortalRun", "-o", "/dev/null"]
        with running(SPANBPF, "attach", "-p", server.pid, *words) as loader:
            read_line(loader, "spanbpf: attached")
            started = time.monotonic()
            loader.communicate()
        return time.monotonic() - started


def run() -> list[Verdict]:
    if not TOOLS.exists():
        print("\nPostgreSQL is not measured, because micromamba is not here to install it")
        return []
    with serving(is_marked=True) as server:
        costs = {"a span in each reply": slowdowns(server)}
    with serving(is_marked=False) as server:
        costs["no spans, --stacks 99"] = slowdowns(server, "--stacks", 99)
        seconds = seconds_of_attach(server)
    quartiles = {name: statistics.quantiles(percents) for name, percents in costs.items()}
    rows = [[name, *(f"{each:+.1f}%" for each in three)] for name, three in quartiles.items()]
    print_table("The agent under pgbench -C", [["", "first quartile", "median", "third"], *rows])
    return [
        *(
            Verdict(f"the agent on PostgreSQL, {name}", median, 3, "%", noise=(high - low) / 3)
            for name, (low, median, high) in quartiles.items()
        ),
        Verdict("-d 4 --func --follow-forks on PostgreSQL", seconds, 4.5, " s"),
    ]
