"""Booted with tsc=unstable."""

import re

import pytest
from harness import WAITS, profile_command
from support import losses, parse_windows, spanbpf, summed
from timing import measured_time


def test_doctor_says_so():
    assert re.search("^limited +clock +CLOCK_MONOTONIC", spanbpf("doctor").stdout, re.MULTILINE)


def test_spans_are_timed_by_the_kernels_clock_and_agree_with_its_scheduler():
    (window,), done = profile_command(WAITS, "spin_and_sleep", 20, flags=["--why"])
    assert window["calibration"]["cyclesPerSecond"] == 1e9 and losses([window]) == {}
    assert summed([window])["round"] == summed([window], "kernelCount")["round"] == 20
    (own,) = parse_windows(done.stdout)
    with measured_time():
        assert summed([window], "onCpuNanos")["round"] == pytest.approx(own["cpu"], rel=0.1)
        assert summed([window], "blockedNanos")["round>sleep"] == pytest.approx(600e6, rel=0.1)
