"""Only a wrong time gets another try. Each case runs pytest on a small test of its own."""

import os
import sys
import textwrap

import pytest
from support import ROOT, command

PRELUDE = """
import pathlib
import pytest
from timing import measured_time

@pytest.fixture
def attempt():
    with open("tries", "a") as tries:
        tries.write("x")
    return len(pathlib.Path("tries").read_text())

@pytest.fixture
def fails_first_teardown(attempt):
    yield
    assert attempt > 1, "exit status"

def checked_count(attempt):
    assert attempt > 1, "count"
    return 1
"""


@pytest.fixture
def run(tmp_path):
    """Runs a test with this body. Returns the number of tries, and what pytest printed."""

    def run_test(body, status, fixtures="attempt"):
        test = f"def test_case({fixtures}):\n" + textwrap.indent(textwrap.dedent(body), "    ")
        (tmp_path / "test_case.py").write_text(f"{PRELUDE}\n{test}\ndef test_next(): pass\n")
        (tmp_path / "tries").touch()
        variables = {"PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        words = [sys.executable, "-m", "pytest", "-q", "-p", "timing"]
        done = command(*words, status=status, cwd=tmp_path, env={**os.environ, **variables})
        return len((tmp_path / "tries").read_text()), done.stdout + done.stderr

    return run_test


def test_a_time_that_is_wrong_once_passes_and_the_retry_is_listed(run):
    tries, output = run("with measured_time(): assert attempt * 10 > 15", status=0)
    assert tries == 2 and "2 passed, 1 retried" in output
    assert "RETRIED test_case.py::test_case" in output and "assert (1 * 10) > 15" in output


def test_a_time_that_is_always_wrong_fails_after_three_tries(run):
    tries, output = run("with measured_time(): assert attempt < 0", status=1)
    assert tries == 3 and "1 failed, 1 passed, 2 retried" in output
    assert "wrong in all 3 tries" in output and "assert 3 < 0" in output


@pytest.mark.parametrize(
    "body",
    [
        "assert attempt > 1, 'count'\nwith measured_time(): assert attempt > 0",
        "with measured_time(): assert attempt > 1\nassert attempt > 1, 'count'",
        "with measured_time(): assert checked_count(attempt) > 0",
        "with measured_time(): assert {2: 1}[attempt] > 0",
    ],
    ids=["alone", "after a wrong time", "in a function that the block calls", "a missing path"],
)
def test_a_count_that_is_wrong_only_on_the_first_try_fails(run, body):
    tries, output = run(body, status=1)
    assert tries == 1 and "1 failed, 1 passed in" in output


def test_a_count_that_is_wrong_only_on_a_retry_fails(run):
    tries, output = run("with measured_time(): assert attempt > 1\nassert attempt != 2", status=1)
    assert tries == 2 and "1 failed, 1 passed, 1 retried" in output


def test_a_wrong_time_does_not_hide_a_failure_in_a_teardown(run):
    body = "with measured_time(): assert attempt > 1"
    tries, output = run(body, status=1, fixtures="attempt, fails_first_teardown")
    assert tries == 1 and "AssertionError: exit status" in output


def test_a_block_that_would_skip_other_statements_is_refused(run):
    body = "with measured_time():\n    assert attempt > 1\n    checked_count(attempt)"
    tries, output = run(body, status=pytest.ExitCode.USAGE_ERROR)
    assert tries == 0 and "may hold only assert statements" in output
