"""A target that loads and unloads libraries, or has very many."""

import os
import re
import shutil

import pytest
from processes import eventually, open_files
from support import BUILD, command, losses, summed

LIBRARIES = BUILD / "tests" / "libraries"
NOT_LIBC = ["--exclude", "libc:*", "--exclude", "ld:*"]


@pytest.fixture
def libraries(tmp_path):
    """Makes that many libraries, each with its own inode. Returns the target's environment."""

    def make(count):
        source = "volatile long n; void plugin_run(void) { n++; n++; }"
        command("cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "0.so", input=source)
        for number in range(1, count):
            shutil.copy(tmp_path / "0.so", tmp_path / f"{number}.so")
        return {**os.environ, "LIBRARIES": str(tmp_path)}

    return make


def held(loader, directory):
    return {name for name in open_files(loader.process.pid) if name.startswith(str(directory))}


def test_an_unloaded_library_leaves_no_descriptor(libraries, start, attach, tmp_path):
    subject = start(LIBRARIES, "in_turn", 8, env=libraries(8)).reach_checkpoint()
    loader = attach(subject.pid, "-w", "20ms", "--stacks", 99)

    def descriptors():
        """Without those of the helpers, which start when the first sample needs them."""
        return sum(not re.search("socket:|pidfd", name) for name in open_files(loader.process.pid))

    before = descriptors()
    for number in range(8):
        subject.step()
        eventually(lambda: str(tmp_path / f"{number}.so") in held(loader, tmp_path))
        subject.step()
    eventually(lambda: not held(loader, tmp_path))
    eventually(lambda: descriptors() <= before + 3)
    assert losses(loader.stop()) == {}


def test_functions_of_unloaded_libraries_keep_their_counts_and_few_probes(
    libraries, start, attach, tmp_path
):
    subject = start(LIBRARIES, "in_turn", 12, env=libraries(12)).reach_checkpoint()
    loader = attach(subject.pid, "-w", "20ms", "--func", "*:[mp][al][iu][ng]*", *NOT_LIBC)
    descriptors = []
    # The last two rounds load the first libraries again, whose probes are long gone.
    for number in range(14):
        subject.step()
        loader.until(lambda windows: losses(windows).get("lateAttach", 0) > number)
        subject.step()
        eventually(lambda: not held(loader, tmp_path))
        loader.settle()
        descriptors.append(len(open_files(loader.process.pid)))
    eventually(lambda: len(open_files(loader.process.pid)) <= descriptors[5])
    assert summed(loader.stop())["plugin_run"] == 14


def test_libraries_past_the_limit_are_reported(libraries, start, attach):
    subject = start(LIBRARIES, "all_at_once", 4100, env=libraries(4100)).reach_checkpoint()
    loader = attach(subject.pid, "--stacks", 99, "-d", "100ms")
    assert summed(loader.wait(), "open")["loaded"] == 1
    assert "more than 4,096 loaded at once" in loader.messages
