"""A loader with every right in a PID namespace, as a sidecar is, has every option."""

import pytest
from harness import CAUSES, FORKING, checked
from support import SPANBPF, by_path, command, losses, summed
from test_blame import shares
from test_functions import calls
from stack_paths import under
from timing import measured_time

SIDECAR = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]


@pytest.fixture
def profile(tmp_path):
    def run(*words, flags, **options):
        command(
            *SIDECAR,
            SPANBPF,
            "run",
            "-o",
            tmp_path / "out",
            "-f",
            "json",
            *flags,
            "--",
            *words,
            **options
        )
        return checked((tmp_path / "out").read_text())

    return run


def test_why_names_the_holder_and_the_threads_by_their_own_ids(profile):
    windows = profile(CAUSES, "convoy_asleep", 10, flags=["--why"])
    with measured_time():
        assert shares(windows, "victim")["holder>doze", "clock_nanosleep"] > 0.85
    slowest = by_path(windows[0])["victim"]["slowest"]
    assert slowest and all(0 < call["tid"] < 50 for call in slowest)


def test_doctor_finds_nothing_left_out():
    findings = command(*SIDECAR, SPANBPF, "doctor").stdout
    assert "ok       options" in findings and "ok       agent" in findings


def test_functions_are_counted(profile, unmarked):
    windows = profile(unmarked(), "calls", 200, flags=["--func", "f_*"])
    assert summed(windows) == calls(200) and losses(windows) == {}


def test_stacks_are_sampled(profile, unmarked):
    windows = profile(unmarked(), "burns", flags=["--stacks", "199"])
    assert under(windows, "main>burns>f_sort>.*qsort.*>compare_slowly>f_burn") > 0


def test_every_short_child_is_in_the_kernels_ledger(profile):
    windows = profile(FORKING, "per_request", 100, flags=["--follow-forks"], input="")
    assert summed(windows) == summed(windows, "kernelCount") == {"request": 100}


def test_attach_finds_a_process_of_a_namespace_below_its_own(unmarked):
    script = """unshare --pid --fork "$1" held_up 1000 >/dev/null </dev/null &
        until pid=$(pgrep -x program); do sleep 0.05; done
        "$0" attach -p "$pid" -d 300ms --why --stacks 199 --func f_nap"""
    windows = checked(command(*SIDECAR, "sh", "-c", script, SPANBPF, unmarked()).stdout)
    assert summed(windows)["f_nap"] > 0 and summed(windows, "blockedNanos")["f_nap"] > 0
    assert under(windows, "f_take_lock>[^>]*pthread_mutex_lock", "blockedNanos") > 0
