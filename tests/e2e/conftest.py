"""These tests use the real kernel. Without root they fail; none is ever skipped."""

import functools
import os
import pathlib
import secrets
import shutil
import tarfile
import tempfile

import pytest
from agents import SERVICE, Agent, Service
from harness import SOURCES, Loader, Subject
from processes import eventually
from support import BUILD, DATA, ROOT, SPANBPF, command
from users import AS_NOBODY, Home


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
    def attach_loader(pid, *flags, **options):
        loader = Loader(pid, flags, **options)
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


@pytest.fixture
def home(public):
    return Home(public)


@pytest.fixture
def start_own(start, home):
    """Starts a program as `nobody`."""
    return lambda program, *words, **options: start(
        *AS_NOBODY, home.copy(program), *words, **options
    )


@pytest.fixture
def attach_own(attach, home):
    """Attaches as `nobody`."""

    def attach_loader(pid, *flags, wrapper=()):
        return attach(pid, *flags, wrapper=[*wrapper, *AS_NOBODY], loader=home.loader)

    return attach_loader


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
def released(tmp_path_factory):
    """Builds a test program with the header of arena version 2, and by default with that runtime."""
    directory = tmp_path_factory.mktemp("arena2")
    with tarfile.open(DATA / "arena2-runtime.tar.xz") as archive:
        archive.extractall(directory)
    flags = ["-O2", "-D_GNU_SOURCE", f"-I{directory}/include", f"-I{directory}/user"]
    sources = sorted((directory / "user" / "runtime").glob("*.c"))
    command("cc", *flags, "-c", *sources, cwd=directory)

    @functools.cache
    def build(name, *library):
        program = tmp_path_factory.mktemp("released") / name
        library = library or sorted(directory.glob("*.o"))
        command("cc", *flags, SOURCES / f"{name}.c", *library, "-pthread", "-o", program)
        return program

    return build


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    """The environment for unmarked.c's plugin, whose one function takes about a millisecond."""
    library = tmp_path_factory.mktemp("plugin") / "libplugin.so.1"
    source = "volatile long n; void plugin_run(void) { for (long i = 0; i < 1000000; i++) n++; }"
    command("cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", library, input=source)
    return {**os.environ, "PLUGIN": str(library)}


@pytest.fixture
def program(tmp_path):
    """A copy of service.c's program, with a name that no other process has."""
    return shutil.copy(SERVICE, tmp_path / f"svc{secrets.token_hex(5)}")


@pytest.fixture
def service(processes, program):
    def start_service(path=program, **options):
        started = Service(path, **options)
        processes.append(started.process)
        return started

    return start_service


@pytest.fixture
def agent(tmp_path):
    """Each must be running when the test ends, or have been waited for."""
    started = []

    def start_agent(*flags, options=None, **settings):
        options = {"directory": tmp_path, **(options or {})}
        started.append(Agent(flags=flags, settings=settings, **options))
        return started[-1]

    yield start_agent
    for each in started:
        if each.process.returncode is None:
            each.stop()


@pytest.fixture
def receive():
    started = []

    def start_receiver(kind, **options):
        started.append(kind(**options))
        return started[-1]

    yield start_receiver
    for receiver in started:
        receiver.stop()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed one for 127.0.0.1, and its key."""
    files = [str(tmp_path_factory.mktemp("tls") / name) for name in ("cert.pem", "key.pem")]
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    command(
        "openssl",
        *words.split(),
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-out",
        files[0],
        "-keyout",
        files[1],
    )
    return files


@pytest.fixture
def cgroup(processes):
    """Makes a cgroup with one limit, below this process's own where it can be. Returns its directory."""
    made = []

    def make(controller, v1_file, v1_value, v2_file, v2_value):
        own = dict(
            line.split(":", 2)[1:]
            for line in pathlib.Path("/proc/self/cgroup").read_text().splitlines()
        )
        v1 = next((names for names in own if controller in names.split(",")), None)
        parent = pathlib.Path("/sys/fs/cgroup" + (f"/{v1}{own[v1]}" if v1 else ""))
        made.append(parent / f"spanbpf-test-{secrets.token_hex(4)}.service")
        made[-1].mkdir()
        (made[-1] / (v1_file if v1 else v2_file)).write_text(str(v1_value if v1 else v2_value))
        return made[-1]

    yield make
    for process in processes:
        process.kill()
        process.wait()
    for directory in made:
        eventually(lambda: not (directory / "cgroup.procs").read_text())
        directory.rmdir()


@pytest.fixture
def small_disk(tmp_path):
    """The agent's state directory, as a file system of 256 KiB. Ask for it before `agent`."""
    (tmp_path / "state").mkdir()
    command("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", tmp_path / "state")
    yield tmp_path / "state"
    command("umount", "--lazy", tmp_path / "state")
