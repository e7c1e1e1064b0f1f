"""`spanbpf run` loses nothing, and leaves the command as it would be alone."""

import os
import pwd
import shutil
import signal
import sys

import pytest
from harness import AWKWARD, WORK, checked, profile_command, requests
from support import BUILD, SPANBPF, command, error_of, losses, spanbpf, summed


@pytest.mark.parametrize("flags", [[], ["--every-event"]])
def test_a_command_that_lives_for_a_millisecond_is_whole(flags):
    for _ in range(3):
        windows, _ = profile_command(WORK, "quick", 100, flags=flags)
        assert summed(windows) == summed(windows, "kernelCount") == requests(100)
        assert losses(windows) == {}


@pytest.mark.parametrize(
    "script, count",
    [
        ('exec "$0" quick 7', 7),
        ('"$0" quick 7; "$0" quick 5; true', 12),
        ('for n in 1 2 3 4; do "$0" quick $n & done; wait', 10),
        ('(sh -c \'"$0" quick 3 &\' "$0") | cat', 3),
    ],
)
def test_programs_started_by_a_wrapper_script_are_whole(script, count):
    windows, _ = profile_command("sh", "-c", script, WORK)
    assert summed(windows) == summed(windows, "kernelCount") == requests(count)
    assert losses(windows) == {} and windows[0]["command"] == "work"


def test_programs_whose_parents_exit_as_they_start_are_whole():
    script = '(for n in $(seq 40); do sh -c \'"$0" quick 1 & /bin/true\' "$0"; done) | cat'
    windows, _ = profile_command("sh", "-c", script, WORK)
    assert summed(windows) == requests(40) and losses(windows) == {}


def test_a_wrapper_may_close_every_descriptor():
    script = "import subprocess, sys; subprocess.run(sys.argv[1:], close_fds=True, check=True)"
    windows, _ = profile_command(sys.executable, "-c", script, WORK, "quick", 9)
    assert summed(windows) == requests(9)


def test_a_program_that_executes_another_is_whole():
    windows, _ = profile_command(AWKWARD, "executes", 1)
    assert summed(windows) == {"first program": 1, "second program": 1}
    assert summed(windows, "kernelCount") == summed(windows) and losses(windows) == {}


def test_a_program_whose_environment_was_cleared_is_found_late_and_says_so():
    windows, done = profile_command("env", "-i", WORK, "unhurried", 400)
    assert 0 < summed(windows)["tick"] <= 400
    assert losses(windows) == {"lateAttach": 1} and "lateAttach" in done.stderr


@pytest.mark.parametrize("script, status", [("exit 42", 42), ("kill -9 $$", 128 + 9)])
def test_the_exit_status_is_the_commands(script, status):
    windows, done = profile_command("sh", "-c", script, status=status)
    assert windows[0]["spans"] == [] and "no program with spans" in done.stderr


def test_the_command_keeps_its_input_signals_and_descriptors():
    # The low 28 bits of each mask: glibc keeps signals 32 and 33 for itself.
    masks = "grep -E 'Sig(Blk|Ign)' /proc/self/status | cut -c 18-"
    script = f"cat; {masks}; ls /proc/self/fd; ulimit -n"
    _, done = profile_command("sh", "-c", script, input="hello\n")
    assert done.stdout == command("sh", "-c", script, input="hello\n").stdout


def test_a_signal_to_the_loader_goes_to_the_command(start, tmp_path):
    output = tmp_path / "profile.json"
    loader = start(SPANBPF, "run", "-o", output, "--", WORK, "batches", 10).reach_checkpoint()
    loader.step()
    loader.process.terminate()
    assert loader.wait() == 128 + signal.SIGTERM
    assert summed(checked(output.read_text())) == {"loop": 0, **requests(10, "loop>")}


def test_the_command_goes_on_when_the_loader_is_killed(start):
    script = 'echo ready; read line; "$0" quick 5 && echo ready'
    loader = start(SPANBPF, "run", "--", "sh", "-c", script, WORK).reach_checkpoint()
    loader.process.kill()
    loader.wait()
    loader.step()


def test_under_sudo_the_command_and_the_output_are_the_invokers(public):
    user = pwd.getpwnam("nobody")
    program, output = shutil.copy(WORK, public), public / "profile.json"
    environment = {**os.environ, "SUDO_UID": str(user.pw_uid), "SUDO_GID": str(user.pw_gid)}
    script = 'id -ru; id -u; id -G; echo "$USER"; grep CapEff /proc/self/status; "$0" quick 3'
    done = spanbpf("run", "-o", output, "--", "sh", "-c", script, program, env=environment)
    identity = [str(user.pw_uid), str(user.pw_uid), str(user.pw_gid), "nobody"]
    assert done.stdout.split() == [*identity, "CapEff:", "0" * 16]
    assert (output.stat().st_uid, output.stat().st_gid) == (user.pw_uid, user.pw_gid)
    assert summed(checked(output.read_text())) == requests(3)


def test_a_command_that_does_not_exist_is_an_error():
    assert "not on PATH" in error_of(spanbpf("run", "--", "no-such-command", status=1))


def test_the_sqlite_example_counts_what_it_says_it_did(tmp_path):
    windows, done = profile_command(
        BUILD / "examples" / "sqlite_workload", tmp_path / "bank.db", 1, flags=["-w", "200ms"]
    )
    transfers, reports = (int(word) for word in done.stdout.split()[::2])
    calls = summed(windows)
    assert calls["transfer"] == calls["transfer>COMMIT"] == transfers > 0
    assert calls["transfer>UPDATE>prepare"] == 2 * transfers
    assert calls["report>SELECT"] == reports
    assert calls["transfer>COMMIT>write"] >= transfers and losses(windows) == {}
