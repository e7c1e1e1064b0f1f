"""These tests use the real kernel. Without root they fail; none is ever skipped."""

import functools
import os
import pathlib
import shutil
import tempfile

import pytest
from harness import SOURCES, Loader, Subject
from support import BUILD, ROOT, SPANBPF, command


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


@pytest.fixture(scope="session")
def unmarked(tmp_path_factory):
    """Builds unmarked.c, or for a C++ compiler unmarked.cpp, once for each set of flags."""

    @functools.cache
    def build(compiler="gcc", *flags):
        program = tmp_path_factory.mktemp("unmarked") / "program"
        source = SOURCES / ("unmarked.cpp" if "++" in compiler else "unmarked.c")
        words = [
            "-O2",
            "-D_GNU_SOURCE",
            f"-I{ROOT}/include",
            *flags,
            source,
            BUILD / "libspanbpf.a",
        ]
        command(compiler, *words, "-pthread", "-o", program)
        return program

    return build


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    """The environment for unmarked.c's plugin, whose one function takes about a millisecond."""
    library = tmp_path_factory.mktemp("plugin") / "libplugin.so.1"
    source = "volatile long n; void plugin_run(void) { for (long i = 0; i < 1000000; i++) n++; }"
    command("cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", library, input=source)
    return {**os.environ, "PLUGIN": str(library)}
