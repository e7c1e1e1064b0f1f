"""A target that overwrites all that the loader reads. tests/fuzz hunts for more."""

import os
import signal
import subprocess
import time

import pytest
from processes import eventually, peak_mib
from harness import first_line
from support import BUILD, PATIENCE, SPANBPF, losses, parse_windows, spanbpf

HOSTILE = BUILD / "tests" / "hostile"
MODES = [
    "",
    "--every-event",
    "--timing sampled --per-thread",
    "--why --slow 1us --faults --stacks 499",
    "--func poll --sched",
]


@pytest.mark.parametrize("flags", MODES)
def test_it_cannot_crash_hang_or_bloat_the_loader(start, processes, tmp_path, flags):
    subject = start(HOSTILE, os.environ.get("SEED", MODES.index(flags))).reach_checkpoint()
    output = tmp_path / "profile.json"
    words = [SPANBPF, "attach", "-p", str(subject.pid), "-w", "20ms", "-o", output, *flags.split()]
    loader = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
    processes.append(loader)
    assert "attached" in first_line(loader.stderr)
    subject.step()
    subject.go()
    time.sleep(1)
    eventually(lambda: "corruptArena" in output.read_text())
    peak = peak_mib(loader.pid)
    loader.send_signal(signal.SIGINT)
    messages = loader.communicate(timeout=PATIENCE)[1]
    assert loader.returncode == 0, messages
    assert peak < 200 and subject.process.poll() is None
    assert losses(parse_windows(output.read_text()))["corruptArena"] > 0
    assert "overwritten its own counters" in messages
    spanbpf("format", output, "-f", "tree")
