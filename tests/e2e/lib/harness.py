"""Starts test programs and loaders, and checks what must hold of every window."""

import glob
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time

from leases import leases_of, switch_word
from processes import eventually
from support import BUILD, PATIENCE, ROOT, SPANBPF, parse_windows, spanbpf, without_hint

SOURCES = ROOT / "tests" / "e2e" / "programs"
WORK = BUILD / "tests" / "work"
WAITS = BUILD / "tests" / "waits"
CAUSES = BUILD / "tests" / "causes"
LABELLED = BUILD / "tests" / "labelled"
LEAKS = BUILD / "tests" / "leaks"
JAVASCRIPT = BUILD / "examples" / "javascript"
FORKING = BUILD / "tests" / "forking"
AWKWARD = BUILD / "tests" / "awkward"

NOTICE = "spanbpf: going on without BPF"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror", f"-I{ROOT}/include"]
STATIC = [BUILD / "libspanbpf.a", "-pthread"]
SHARED = [f"-L{BUILD}", "-lspanbpf", f"-Wl,-rpath,{BUILD}"]
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
PERF, BPFTOOL = (
    (glob.glob(f"/usr/lib/linux-tools/*/{name}") or [shutil.which(name)])[0]
    for name in ("perf", "bpftool")
)


def requests(count, under=""):
    """The calls that `count` requests of work.c make."""
    calls = {"request": 1, "request>parse": 1, "request>parse>token": 1, "request>reply": 2}
    return {under + path: each * count for path, each in calls.items()}


def checked(text):
    windows = parse_windows(text)
    assert [window["window"]["index"] for window in windows] == list(range(len(windows)))
    for earlier, later in zip(windows, windows[1:]):
        end = earlier["window"]["startUnixNanos"] + earlier["window"]["durationNanos"]
        assert later["window"]["startUnixNanos"] == end
    for window in windows:
        below = {}
        for span in window["spans"]:
            below[span["parentId"]] = below.get(span["parentId"], 0) + span["netNanos"]
        for span in window["spans"]:
            assert 0 <= span["exclusiveNanos"] <= span["netNanos"] <= span["totalNanos"]
            assert span["netNanos"] == span["exclusiveNanos"] + below.get(span["id"], 0)
            assert sum(calls for _, calls in span["histogram"]) == span["count"]
            slowest = [call["durationNanos"] for call in span.get("slowest", [])]
            assert slowest == sorted(slowest, reverse=True) and len(slowest) <= min(
                3, span["count"]
            )
            assert all(nanos <= span["maxNanos"] for nanos in slowest)
            assert span["p50Nanos"] <= span["p90Nanos"] <= span["p99Nanos"] <= span["p999Nanos"]
    return windows


def profile_command(*words, flags=(), **options):
    """Returns the windows of `spanbpf run`, and the finished process."""
    with tempfile.TemporaryDirectory() as directory:
        output = f"{directory}/profile.json"
        done = spanbpf("run", "-o", output, *flags, "--", *words, **options)
        with open(output, encoding="utf-8") as file:
            return checked(file.read()), done


def first_line(pipe):
    """Reads no further than the line. What `readline` reads ahead, `communicate` never sees."""
    line = b""
    while not line.endswith(b"\n") and (byte := os.read(pipe.fileno(), 1)):
        line += byte
    return line.decode()


class Subject:
    """A test program, stepped from one checkpoint to the next."""

    def __init__(self, words, **options):
        self.process = subprocess.Popen(
            [str(word) for word in words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **options,
        )
        self.pid = self.process.pid

    def read(self):
        return self.process.stdout.readline()

    def reach_checkpoint(self):
        assert self.read() == "ready\n"
        return self

    def go(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def step(self):
        self.go()
        self.reach_checkpoint()

    def wait(self):
        return self.process.wait(PATIENCE)

    def leases(self):
        return leases_of(self.pid)

    def probes(self):
        """The probes that loaders listen to in it. The set is empty if no lease applies."""
        return {probe for lease in self.leases() for probe in lease.probes}

    def is_idle(self):
        return switch_word(self.pid) == 0


class Loader:
    """`spanbpf attach`, which is collecting by the time that this returns."""

    def __init__(self, pid, flags, wrapper=(), loader=SPANBPF):
        self.output = tempfile.NamedTemporaryFile("r", encoding="utf-8")
        self.process = subprocess.Popen(
            [str(word) for word in (*wrapper, loader, "attach", "-p", pid, *flags)],
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert first_line(self.process.stderr) == f"spanbpf: attached to process {pid}\n"
        self.messages = ""

    def so_far(self):
        """The windows that it has written whole. It must still be running."""
        assert self.process.poll() is None, self.process.stderr.read()
        with open(self.output.name, "rb") as output:
            return parse_windows(output.read().rpartition(b"\n")[0].decode())

    def until(self, holds):
        """Waits until that is true of the windows so far."""
        eventually(lambda: holds(self.so_far()))

    def settle(self):
        """Waits until the windows that it has written hold all that has happened so far."""
        now = time.time_ns()
        self.until(lambda windows: windows and windows[-1]["window"]["startUnixNanos"] > now)

    def wait(self):
        self.messages, self.hint = without_hint(self.process.communicate(timeout=PATIENCE)[1])
        assert self.process.returncode == 0, self.messages
        self.output.seek(0)
        return checked(self.output.read())

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.wait()
