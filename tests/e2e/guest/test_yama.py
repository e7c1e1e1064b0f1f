"""Booted with Yama's ptrace_scope at 1, under which the tests of tests/e2e/rootless then run."""

from harness import WORK
from support import command
from users import AS_NOBODY


def test_a_user_cannot_read_their_own_process_and_doctor_says_what_follows(home, start_own):
    subject = start_own(WORK, "batches", 1).reach_checkpoint()
    done = command(*AS_NOBODY, "head", "-c1", f"/proc/{subject.pid}/mem", status=1)
    assert "cannot open" in done.stderr
    assert "no   attach sees a thread that stays in one span" in home.spanbpf("doctor").stdout
