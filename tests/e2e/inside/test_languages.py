"""spanbpf_begin and spanbpf_end, and the examples that call them from Python and Rust."""

import os
import sys

import pytest
from harness import SHARED, STRICT, profile_command
from support import BUILD, ROOT, command, losses, summed

TOKENS = BUILD / "tests" / "tokens"
EXAMPLES = ROOT / "examples" / "languages"
EXAMPLE_CALLS = {"request": 100, "request>parse": 100, "request>checksum": 100}


@pytest.fixture
def libraries(tmp_path):
    """The environment in which the examples find the runtime and their C library."""
    output = tmp_path / "libnative.so"
    command("cc", *STRICT, "-shared", "-fPIC", EXAMPLES / "native.c", *SHARED, "-o", output)
    return {**os.environ, "LD_LIBRARY_PATH": f"{tmp_path}:{BUILD}"}


@pytest.mark.parametrize("flags", [[], ["--no-bpf"], ["--timing", "sampled"]])
def test_they_nest_with_scoped_spans(flags):
    windows, _ = profile_command(TOKENS, "nested", 1000, flags=flags)
    assert summed(windows) == dict.fromkeys(["outer", "outer>scoped", "outer>inner"], 1000)
    assert losses(windows) == {}


def test_a_wrong_or_repeated_token_is_a_loss_and_ends_nothing():
    windows, _ = profile_command(TOKENS, "wrong", 10)
    assert summed(windows) == {"outer": 10, "outer>inner": 20, "outer>inner>deepest": 10}
    assert losses(windows) == {"tokens": 50}


def test_a_span_from_before_the_attach_ends_with_its_token(start, attach):
    subject = start(TOKENS, "begun_while_idle").reach_checkpoint()
    loader = attach(subject.pid)
    subject.go()
    windows = loader.wait()
    assert summed(windows) == {"early": 1, "early>inside": 1, "after": 1} and losses(windows) == {}


def test_python(libraries):
    windows, _ = profile_command(sys.executable, EXAMPLES / "spans.py", env=libraries)
    assert summed(windows) == EXAMPLE_CALLS and losses(windows) == {}


def test_rust(libraries, tmp_path):
    paths = [f"-L{tmp_path}", f"-L{BUILD}"]
    command("/usr/bin/rustc", "-O", "-Dwarnings", *paths, EXAMPLES / "spans.rs", cwd=tmp_path)
    windows, _ = profile_command(tmp_path / "spans", env=libraries, flags=["--no-bpf"])
    assert summed(windows) == EXAMPLE_CALLS and losses(windows) == {}
