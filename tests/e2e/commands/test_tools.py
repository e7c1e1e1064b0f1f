"""spanbpf beside bpftrace, and in a real terminal."""

import os
import pty
import signal
import subprocess
import time

from harness import WORK
from support import PATIENCE, SPANBPF


def test_a_bpftrace_one_liner_sees_the_span_names(start):
    subject = start(WORK, "batches", 100).reach_checkpoint()
    script = (
        f"usdt:{WORK}:spanbpf:enter {{ @[str(arg0)] = count(); }} interval:ms:100 {{ print(1); }}"
    )
    tracer = start("bpftrace", "-B", "none", "-p", subject.pid, "-e", script)
    while tracer.read() not in ("1\n", ""):
        pass
    subject.step()
    tracer.process.send_signal(signal.SIGINT)
    counts = {line for line in tracer.process.stdout.read().splitlines() if line.startswith("@")}
    assert counts == {"@[request]: 100", "@[parse]: 100", "@[token]: 100", "@[reply]: 200"}


def test_a_terminal_shows_progress_and_then_the_tree(start, processes):
    subject = start(WORK, "busy", 1).reach_checkpoint()
    ours, theirs = pty.openpty()
    words = ["setsid", "--ctty", str(SPANBPF), "attach", "-p", str(subject.pid)]
    loader = subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs)
    processes.append(loader)
    os.close(theirs)
    screen, deadline = b"", time.monotonic() + PATIENCE
    while screen.count(b"calls; Ctrl-C stops") < 2 and time.monotonic() < deadline:
        screen += os.read(ours, 4096)
    os.write(ours, b"\x03")
    while b"token" not in screen:
        screen += os.read(ours, 4096)
    assert loader.wait(PATIENCE) == 0
    os.close(ours)
    tree = screen.split(b"\r\x1b[K")[-1].decode()
    assert tree.startswith(f"work (PID {subject.pid})") and "\n  request " in tree
