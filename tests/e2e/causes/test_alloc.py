"""--alloc, with glibc's malloc and with jemalloc."""

import os

import pytest
from harness import LEAKS, SOURCES, profile_command
from support import BUILD, ROOT, by_path, command, error_of, losses, packaged_file, spanbpf, summed

MIB = 1 << 20
INTERPOSER = BUILD / "libspanbpf_alloc.so"
FIELDS = ("allocations", "allocatedBytes", "inUseBytes")
HOST = """#include <dlfcn.h>
#include <spanbpf.h>
int main(int argc, char **argv)
{ SPANBPF_FUNC(); return ((int (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "allocate"))(); }"""


@pytest.fixture(params=["glibc", "jemalloc"])
def allocator(request):
    """The environment that brings it in."""
    if request.param == "glibc":
        return dict(os.environ)
    return {**os.environ, "LD_PRELOAD": packaged_file("libjemalloc2", "libjemalloc.so.2")}


def figures(window, path):
    return tuple(by_path(window)[path][field] for field in FIELDS)


def test_a_leak_of_1_mib_a_second_shows_in_the_path_that_made_it(allocator):
    windows, _ = profile_command(LEAKS, "drip", 3, flags=["--alloc", "-w", "500ms"], env=allocator)
    assert losses(windows) == {}
    assert summed(windows, "allocations")["request>churn"] == 3 * 64 * 1280
    assert summed(windows, "allocatedBytes")["request>leak"] == 3 * MIB
    leaked = 0
    for spans in (by_path(window) for window in windows):
        leaked += spans["request>leak"]["allocatedBytes"]
        assert spans["request>leak"]["inUseBytes"] == pytest.approx(leaked, abs=32 << 10)
        assert spans.get("request>churn", {"inUseBytes": 0})["inUseBytes"] <= 24 << 10
        assert spans["request"]["inUseBytes"] >= spans["request>leak"]["inUseBytes"]


def test_every_c_function_is_seen_once_and_any_thread_may_free(allocator):
    (window,), _ = profile_command(LEAKS, "every_function", flags=["-m", "in-use"], env=allocator)
    assert figures(window, "freed") == (5, 200 + MIB + 128 + 300 + 400, 0)
    assert figures(window, "kept") == (3, 101_013, 101_013)


def assert_operators_seen(window, under=""):
    assert figures(window, under + "freed") == (4, 8 + 100 + 8 + 256, 0)
    assert figures(window, under + "kept") == (2, 552, 552)


def build_operators(output, *flags):
    source = SOURCES / "operators.cpp"
    command(
        "g++",
        "-std=c++17",
        f"-I{ROOT}/include",
        source,
        *flags,
        BUILD / "libspanbpf.a",
        "-o",
        output,
    )
    return output


def test_new_and_delete_are_seen_once_and_new_can_throw(allocator, tmp_path):
    (window,), _ = profile_command(
        build_operators(tmp_path / "program"), flags=["--alloc"], env=allocator
    )
    assert_operators_seen(window)


def test_it_can_be_linked_ahead_of_jemalloc(tmp_path, attach, start):
    program, source = tmp_path / "program", SOURCES / "leaks.c"
    libraries = [
        BUILD / "libspanbpf.a",
        INTERPOSER,
        f"-Wl,-rpath,{BUILD},--no-as-needed",
        "-ljemalloc",
    ]
    command(
        "cc", "-D_GNU_SOURCE", f"-I{ROOT}/include", source, *libraries, "-pthread", "-o", program
    )
    subject = start(program, "in_steps").reach_checkpoint()
    for _ in range(2):
        loader = attach(subject.pid, "--alloc")
        subject.step()
        subject.step()
        (window,) = loader.stop()
        assert figures(window, "loop>leak") == (20, 20_000, 20_000)
        assert figures(window, "loop") == (22, 2 * MIB + 20_000, MIB + 20_000)


def test_a_c_program_can_load_cpp(tmp_path):
    plugin, host = build_operators(tmp_path / "plugin.so", "-shared", "-fPIC"), tmp_path / "host"
    command(
        "cc",
        f"-I{ROOT}/include",
        "-xc",
        "-",
        "-xnone",
        BUILD / "libspanbpf.a",
        "-o",
        host,
        input=HOST,
    )
    (window,), _ = profile_command(host, plugin, flags=["--alloc"])
    assert_operators_seen(window, "main>")


def test_blocks_that_cannot_be_remembered_are_a_counted_loss():
    (window,), _ = profile_command(LEAKS, "too_many_blocks", 270_000, flags=["--alloc"])
    assert figures(window, "leak") == (
        270_000,
        270_000 * 16384,
        (270_000 - window["losses"]["blocks"]) * 16384,
    )


def test_without_the_library_the_remedy_is_named(start):
    subject = start(LEAKS, "in_steps").reach_checkpoint()
    message = error_of(spanbpf("attach", "-p", subject.pid, "--alloc", status=1))
    assert "LD_PRELOAD=libspanbpf_alloc.so" in message


def test_an_allocator_inside_the_executable_is_not_shown_as_zero(tmp_path):
    program = build_operators(
        tmp_path / "program", packaged_file("libjemalloc-dev", "libjemalloc_pic.a")
    )
    (window,), done = profile_command(program, flags=["--alloc"])
    assert "allocations" not in window["spans"][0] and "must be a shared library" in done.stderr
