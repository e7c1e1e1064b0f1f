"""Random forks, execs, exits and kills: the calls counted and the losses reported are the truth."""

import struct
import time

import pytest
from harness import Loader, checked
from processes import eventually
from support import BUILD, SPANBPF, command, losses, summed

CHAOS = BUILD / "tests" / "chaos"
PROGRAMS_MAX = 4096
ROUNDS = 12
LIMITS = {
    "none": ["env"],
    "descriptors": ["prlimit", "--nofile=48"],
    "memory": ["prlimit", f"--as={400 << 20}"],
}
# Each of these stands for one program, some or all of whose calls are missing.
PROGRAM_LOSSES = ("missedProcesses", "lateAttach")


@pytest.fixture
def truth(tmp_path):
    (tmp_path / "truth").write_bytes(bytes(8 + 16 * PROGRAMS_MAX))
    return tmp_path / "truth"


def assert_accounted_for(windows, truth):
    programs, *counts = struct.unpack(f"<{1 + 2 * PROGRAMS_MAX}Q", truth.read_bytes())
    calls, lost = summed(windows), losses(windows)
    missing = []
    for program in range(programs):
        begun, ended = counts[2 * program : 2 * program + 2]
        counted = calls.get(f"program {program}", 0)
        assert counted <= begun
        missing.append(max(0, ended - counted))
    assert programs > 10 and set(lost) <= {*PROGRAM_LOSSES, "threads"}
    # The first program was attached to before it began, so only a count of calls can excuse it.
    excused = sum(lost.get(cause, 0) for cause in PROGRAM_LOSSES)
    unexcused = missing[0] + sum(sorted(missing[1:], reverse=True)[excused:])
    assert unexcused <= lost.get("threads", 0)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("limit", LIMITS)
def test_under_run(truth, tmp_path, limit, seed):
    output = tmp_path / "profile.json"
    words = ["run", "--follow-forks", "-w", "50ms", "-o", output, "--", CHAOS, truth, seed, ROUNDS]
    command(*LIMITS[limit], SPANBPF, *words, input="")
    assert_accounted_for(checked(output.read_text()), truth)


@pytest.mark.parametrize("seed", [3, 4])
@pytest.mark.parametrize("limit", LIMITS)
def test_under_attach(start, processes, truth, limit, seed):
    subject = start(*LIMITS[limit], CHAOS, truth, seed, ROUNDS).reach_checkpoint()
    loader = Loader(subject.pid, ["--follow-forks", "-w", "50ms"], LIMITS[limit])
    processes.append(loader.process)
    subject.go()
    assert_accounted_for(loader.wait(), truth)


def test_under_the_agent(start, agent, truth):
    subject = start(CHAOS, truth, 5, ROUNDS).reach_checkpoint()
    running = agent("-p", subject.pid).has(subject.pid)
    subject.go()
    assert subject.wait() == 0
    running.says("its last process has ended")
    # One more window follows, unless the last has come already.
    seen, deadline = len(running.windows()), time.monotonic() + 5
    eventually(lambda: len(running.windows()) > seen or time.monotonic() > deadline)
    assert_accounted_for(running.windows(), truth)
