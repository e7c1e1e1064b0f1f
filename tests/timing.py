"""A pytest plugin that tries a test again when, and only when, a measured time was wrong.

A shared machine can stop a CPU for tens of milliseconds, so a correct program sometimes measures
an unexpected time. No stall excuses a wrong count, path, loss or exit status. A test therefore
says which of its assertions are about a time:

    assert span["count"] == 20
    with measured_time():
        assert span["totalNanos"] == pytest.approx(expected_nanos, rel=0.05)

A failure inside the block is recorded and the test goes on, so that the assertions after it still
run. If nothing else fails, not even a fixture's teardown, the test is run again from its setup.

A hypervisor can take the CPUs away for a large share of a minute. The kernel counts that as stolen
time, so a try that lost much of it is not held against the test.
"""

import ast
import os
import time
import traceback

import pytest
from _pytest.runner import runtestprotocol

TRIES = 3
# A try is spoiled if this share of one CPU was stolen during it.
SPOILED_SHARE = 0.05
# A whole run spends at most this long on spoiled tries.
spare_seconds = 60

# The time assertions that have failed in the try that is running.
wrong_times = []


def all_stolen_nanos():
    with open("/proc/stat", encoding="ascii") as stat:
        return int(stat.readline().split()[8]) * 1e9 / os.sysconf("SC_CLK_TCK")


stolen_before_try = 0


def stolen_nanos():
    """How long the hypervisor has kept the CPUs, summed over them, since this try began."""
    return all_stolen_nanos() - stolen_before_try


class measured_time:
    """A block of `assert` statements about times. It may hold no other statement."""

    def __enter__(self):
        pass

    def __exit__(self, kind, error, trace):
        # An assertion in a function that the block calls is not known to be about a time.
        if kind is not AssertionError or trace.tb_next:
            return False
        frame = traceback.extract_tb(trace)[0]
        wrong_times.append(f"{frame.filename}:{frame.lineno}: {error}")
        return True


def check_blocks(module):
    """Fails if a block holds other statements, which a wrong time would cause to be skipped."""
    for block in ast.walk(ast.parse(module.read_text())):
        if isinstance(block, ast.With) and any(
            ast.unparse(item).endswith("measured_time()") for item in block.items
        ):
            if not all(isinstance(statement, ast.Assert) for statement in block.body):
                raise pytest.UsageError(
                    f"{module}:{block.lineno}: a measured_time() block may hold only assert "
                    "statements; move the others out of it"
                )


def pytest_collection_modifyitems(items):
    for module in {item.path for item in items}:
        check_blocks(module)


def was_spoiled(seconds):
    global spare_seconds
    if stolen_nanos() < SPOILED_SHARE * seconds * 1e9 or spare_seconds < seconds:
        return False
    spare_seconds -= seconds
    return True


def pytest_runtest_protocol(item, nextitem):
    global stolen_before_try
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    tries_left = TRIES
    while tries_left:
        wrong_times.clear()
        stolen_before_try, start = all_stolen_nanos(), time.monotonic()
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        if not wrong_times or not all(report.passed for report in reports):
            break
        call = next(report for report in reports if report.when == "call")
        call.longrepr = "\n".join(wrong_times)
        tries_left -= not was_spoiled(time.monotonic() - start)
        if tries_left:
            call.outcome = "retried"
            item.ihook.pytest_runtest_logreport(report=call)
        else:
            call.outcome = "failed"
            call.longrepr = f"A measured time was wrong in all {TRIES} tries:\n{call.longrepr}"
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_report_teststatus(report):
    return ("retried", "R", "RETRIED") if report.outcome == "retried" else None


def pytest_terminal_summary(terminalreporter):
    retried = terminalreporter.stats.get("retried", [])
    if retried:
        terminalreporter.section("tried again, because a measured time was wrong")
    for report in retried:
        terminalreporter.line(f"RETRIED {report.nodeid}")
        for line in report.longrepr.splitlines():
            terminalreporter.line(f"    {line[:200]}")
