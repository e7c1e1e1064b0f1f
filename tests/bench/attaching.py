"""How long attach and detach take, and whether memory grows with calls."""

import pathlib
import signal
import statistics
import tempfile
import time

from common import (
    BUILD,
    PROGRAMS,
    ROOT,
    Verdict,
    attached,
    memory_mib,
    output_of,
    print_table,
    read_line,
    running,
    send_line,
)

ROUNDS = 5
MAIN = """
int main(void)
{
	do {
		SPANBPF_SPAN("request");
		for (size_t site = 0; site < sizeof(sites) / sizeof(sites[0]); site++)
			sites[site]();
	} while (puts("ready") >= 0 && fflush(stdout) == 0 && getchar() != EOF);
}
"""


def build_program(directory: pathlib.Path, sites: int) -> pathlib.Path:
    names = [f"site_{number}" for number in range(sites - 1)]
    source = directory / "sites.c"
    source.write_text(
        "#include <spanbpf.h>\n#include <stdio.h>\n"
        + "".join(f"static void {name}(void) {{ SPANBPF_FUNC(); }}\n" for name in names)
        + f"static void (*const sites[])(void) = {{ {', '.join(names)} }};\n"
        + MAIN
    )
    program = directory / f"sites_{sites}"
    output_of("cc", f"-I{ROOT}/include", source, BUILD / "libspanbpf.a", "-pthread", "-o", program)
    return program


def time_attaching(program: pathlib.Path) -> tuple[list[float], list[float]]:
    """Milliseconds from exec to collecting, and from Ctrl-C to exit with every path written."""
    attaches, detaches = [], []
    with running(program) as subject:
        read_line(subject)
        for _ in range(ROUNDS):
            start = time.monotonic()
            with attached(subject.pid) as loader:
                attaches.append(1000 * (time.monotonic() - start))
                send_line(subject, "")
                read_line(subject)
                start = time.monotonic()
                loader.send_signal(signal.SIGINT)
                loader.wait()
                detaches.append(1000 * (time.monotonic() - start))
    return attaches, detaches


def memory_growth() -> Verdict:
    table = [["calls", "application, MiB", "loader, MiB"]]
    totals = []
    with running(PROGRAMS / "spans_static") as driver:
        read_line(driver)
        with attached(driver.pid, "-w", "100ms") as loader:
            done = 0
            for calls in (10**7, 10**8, 10**9):
                send_line(driver, f"25 2 {(calls - done) // 50}")
                read_line(driver)
                done = calls
                sizes = [memory_mib(process.pid, "VmRSS") for process in (driver, loader)]
                table.append([f"{calls:,}", *(f"{size:.2f}" for size in sizes)])
                totals.append(sum(sizes))
    print_table("Resident memory, with a window every 100 ms", table)
    return Verdict("memory after 100 times the calls", totals[-1] / totals[0], 1.05, " x")


def run() -> list[Verdict]:
    table = [["sites", "attach, ms", "worst", "detach, ms", "worst"]]
    verdicts = []
    with tempfile.TemporaryDirectory() as directory:
        for sites in (10, 10_000):
            times = time_attaching(build_program(pathlib.Path(directory), sites))
            table.append(
                [f"{sites:,}"]
                + [f"{ms:.0f}" for each in times for ms in (statistics.median(each), max(each))]
            )
            verdicts.append(Verdict(f"attach, {sites:,} sites", max(times[0]), 300, " ms"))
            verdicts.append(Verdict(f"detach, {sites:,} sites", max(times[1]), 500, " ms"))
    print_table(f"Attach and detach, {ROUNDS} times", table)
    return [*verdicts, memory_growth()]
