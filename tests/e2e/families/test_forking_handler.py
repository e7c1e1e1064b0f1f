"""A signal handler forks. tests/unit/test_signals.c tries that at each instruction."""

import pytest
from harness import profile_command
from support import BUILD, by_path, losses, summed

PROGRAM = BUILD / "tests" / "forking_handler"
CHILDREN = 40


@pytest.mark.parametrize("scenario", ["returns", "returns_in_a_child"])
@pytest.mark.parametrize("timing", ["exact", "sampled"])
def test_a_child_that_returns_into_the_runtime_is_unharmed_and_counted(scenario, timing):
    flags = ["--follow-forks", "--no-bpf", "--timing", timing]
    (window,), _ = profile_command(PROGRAM, scenario, 100, flags=flags)
    assert summed([window]).keys() == {"turn", "child"}
    # A child may lose the turn that the signal interrupted.
    assert losses([window]).keys() <= {"threads"} and losses([window]).get("threads", 0) <= CHILDREN
    assert summed([window])["child"] == 100 * CHILDREN
    assert by_path(window)["turn"]["totalNanos"] < 2 * window["window"]["durationNanos"]


@pytest.mark.parametrize("flags", [[], ["--func", "*", "--patch"]])
def test_a_child_that_is_not_followed_is_unharmed(flags):
    windows, done = profile_command(PROGRAM, "returns", 100, flags=flags)
    assert done.returncode == 0 and not any("child" in path for path in summed(windows))


def test_a_child_that_stays_in_the_handler_loses_only_its_first_calls():
    windows, _ = profile_command(PROGRAM, "stays", 30_000, flags=["--follow-forks"])
    calls, lost = summed(windows), losses(windows)
    assert calls.keys() == {"turn", "child"} and lost.keys() <= {"threads"}
    assert calls["child"] + lost.get("threads", 0) == 30_000 * CHILDREN
    assert calls["child"] >= 20_000 * CHILDREN
