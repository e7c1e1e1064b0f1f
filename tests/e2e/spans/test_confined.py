"""Targets that are shut in, or whose file or PID is no longer theirs."""

import os
import pathlib
import re
import shutil

import pytest
from harness import KERNEL, checked
from support import BUILD, SPANBPF, command, error_of, losses, only_child, spanbpf, summed

CONFINED = BUILD / "tests" / "confined"
MANY_NAMES = 10_000
# Only since then can shared memory have guard pages.
HAS_GUARDS = KERNEL >= (6, 15)
# The target's standard input and output are descriptors 3 and 4 of the shell.
START = """mkfifo in out; "$1" free 0 <in >out & exec 3>in 4<out; read -r _ <&4; pid=$!
mkfifo said; "$2" attach -p $pid -o profile.json 2>said & loader=$!; exec 5<said; read -r _ <&5
"""


def calls(names=500):
    routes = {f"request>route {route}": 100_000 // names for route in range(names)}
    return {"request": 100_000, **routes}


def with_memory(way):
    return {"env": {**os.environ, "SPANBPF_MEMORY": way}}


def served(subject, loader):
    """The windows of one batch, after which the target must end well."""
    subject.step()
    subject.go()
    windows = loader.wait()
    assert subject.wait() == 0
    return windows


def assert_whole(windows, names=500):
    assert summed(windows) == calls(names) and losses(windows) == {}
    assert sum(summed(windows, "kernelCount").values()) > 0


@pytest.mark.parametrize("after_attach", [0, 1])
@pytest.mark.parametrize("way", ["mlockall", "chroot", "setuid", "closefrom", "seccomp"])
def test_a_target_that_shuts_itself_in_is_counted_whole(start, attach, tmp_path, way, after_attach):
    subject = start(CONFINED, way, after_attach, cwd=tmp_path).reach_checkpoint()
    assert_whole(served(subject, attach(subject.pid)))


@pytest.mark.parametrize("way", ["", "growing"])
def test_mlockall_does_not_make_the_whole_arena_resident(start, way):
    subject = start(CONFINED, "mlockall", 0, **with_memory(way)).reach_checkpoint()
    pages = int(pathlib.Path(f"/proc/{subject.pid}/statm").read_text().split()[1])
    assert pages * os.sysconf("SC_PAGESIZE") < 20 << 20


def test_a_limit_on_data_is_left_to_the_program(start, attach):
    subject = start("prlimit", f"--data={1 << 30}", CONFINED, "free", 0).reach_checkpoint()
    status = pathlib.Path(f"/proc/{subject.pid}/status").read_text()
    assert int(re.search(r"VmData:\s*(\d+)", status)[1]) < 8 << 10
    assert_whole(served(subject, attach(subject.pid)))


@pytest.mark.parametrize(
    "way, names", [("growing", 1000), ("" if HAS_GUARDS else "whole", MANY_NAMES)]
)
def test_a_filter_that_kills_for_mprotect_is_never_met(start, attach, way, names):
    subject = start(CONFINED, "seccomp", 1, names, **with_memory(way)).reach_checkpoint()
    assert_whole(served(subject, attach(subject.pid)), names)


@pytest.mark.parametrize("after_attach", [0, 1])
def test_a_filter_that_stops_the_arena_growing_is_a_counted_loss(start, attach, after_attach):
    words = [CONFINED, "seccomp_no_mprotect", after_attach, MANY_NAMES]
    subject = start(*words, **with_memory("growing")).reach_checkpoint()
    windows, expected = served(subject, attach(subject.pid)), calls(MANY_NAMES)
    named = sum(count for path, count in summed(windows).items() if path in expected)
    assert named + sum(losses(windows).values()) == sum(expected.values()) > named


def test_a_child_can_be_spared_the_calls_that_make_its_arena(start, attach):
    subject = start(CONFINED, "seccomp_fork", 1, env={**os.environ, "SPANBPF_CHILDREN": "off"})
    assert_whole(served(subject.reach_checkpoint(), attach(subject.pid)))


def test_a_target_that_may_not_read_a_clock_is_refused_and_unharmed(start):
    subject = start(CONFINED, "strict", 0).reach_checkpoint()
    assert "strict mode" in error_of(spanbpf("attach", "-p", subject.pid, status=1))
    subject.step()


@pytest.mark.parametrize("after_attach", [False, True])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_file_that_is_deleted_or_replaced(start, attach, tmp_path, is_replaced, after_attach):
    program = shutil.copy(CONFINED, tmp_path)
    subject = start(program, "free", 0).reach_checkpoint()
    loader = attach(subject.pid) if after_attach else None
    os.unlink(program)
    if is_replaced:
        shutil.copy(BUILD / "tests" / "work", program)
    assert_whole(served(subject, loader or attach(subject.pid)))


def test_another_process_of_the_same_file_stays_idle(start, attach):
    subject, before = (start(CONFINED, "free", 0).reach_checkpoint() for _ in range(2))
    loader = attach(subject.pid)
    for other in (before, start(CONFINED, "free", 0).reach_checkpoint()):
        other.step()
        assert other.probes() == set()
    assert_whole(served(subject, loader))


@pytest.mark.parametrize(
    "spaces", ["--pid --mount-proc", "--user --map-root-user", "--user --pid --mount --net"]
)
def test_a_target_in_other_namespaces_from_the_host(start, attach, spaces):
    words = ["unshare", "--kill-child", *spaces.split(), CONFINED, "free", 0]
    subject = start(*words).reach_checkpoint()
    assert_whole(served(subject, attach(only_child(subject.pid))))


def test_a_file_that_only_the_targets_mounts_have(start, attach, tmp_path):
    script = 'mount -t tmpfs tmpfs "$1" && cp "$2" "$1/inside" && exec "$1/inside" free 0'
    subject = start("unshare", "--mount", "sh", "-c", script, "-", tmp_path, CONFINED)
    assert_whole(served(subject.reach_checkpoint(), attach(subject.pid)))


def in_container(directory, script):
    words = ["unshare", "--kill-child", "--pid", "--mount-proc", "bash", "-ec", START + script]
    done = command(*words, "-", CONFINED, SPANBPF, cwd=directory)
    return checked((directory / "profile.json").read_text()), done.stdout


def test_a_loader_inside_the_targets_namespaces(tmp_path):
    assert_whole(in_container(tmp_path, "echo >&3; read -r _ <&4; echo >&3; wait $loader")[0])


def test_a_process_that_takes_over_the_pid_is_not_profiled(tmp_path):
    script = """kill -STOP $loader; echo >&3; read -r _ <&4; echo >&3; wait $pid
    echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid; "$1" free 0 <in >out &
    until read -r _ <&4; do :; done; [ $! = $pid ]; echo >&3; read -r _ <&4
    kill -CONT $loader; wait $loader; cat <&5"""
    windows, messages = in_container(tmp_path, script)
    assert_whole(windows)
    assert "has ended" in messages
