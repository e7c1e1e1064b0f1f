"""These tests use the real kernel. Without root they fail; none is ever skipped."""

import os
import pathlib
import shutil
import tempfile

import pytest
from harness import Loader, Subject
from support import SPANBPF


@pytest.fixture(scope="session", autouse=True)
def as_root():
    assert os.geteuid() == 0, "the end-to-end tests need root; run scripts/test"
    for variable in ("SUDO_UID", "SUDO_GID"):
        os.environ.pop(variable, None)


@pytest.fixture
def processes():
    """Whatever is added here is killed when the test ends."""
    started = []
    yield started
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def start(processes):
    def start_subject(*words, **options):
        subject = Subject(words, **options)
        processes.append(subject.process)
        return subject

    return start_subject


@pytest.fixture
def attach(processes):
    def attach_loader(pid, *flags):
        loader = Loader(pid, flags)
        processes.append(loader.process)
        return loader

    return attach_loader


@pytest.fixture
def public():
    """A directory that every user can read, with a copy of the loader in it."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        shutil.copy(SPANBPF, directory)
        yield pathlib.Path(directory)
