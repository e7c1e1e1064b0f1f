"""The header under each compiler and language, and the library as users link it."""

import os
import re

import pytest
from harness import SHARED, SOURCES, STATIC, STRICT, WORK, profile_command, requests
from support import BUILD, ROOT, command, losses, parse_windows, spanbpf, summed

HOOKS = ["__cyg_profile_func_enter", "__cyg_profile_func_exit"]

C_CALLS = {
    "returns_early": 10,
    "returns_early>even": 5,
    "turn": 3,
    "named at run time": 1,
    "outer": 1,
    "outer>ended early": 1,
    "outer>inlined": 1,
    "recurse": 1,
    "recurse>recurse": 1,
    "recurse>recurse>recurse": 1,
    "idle [wait]": 1,
    "queued [record] {kind=job}": 1,
    "job {kind=job}": 1,
}
TEMPORARY = "a temporary string, too long to be inline"
CPP_CALLS = {
    "constant": 3,
    "constant>throws": 3,
    "constant>throws>connect": 3,
    "constant>throws>never left by hand": 3,
    "constant>throws>disconnect": 3,
    "constant>caught": 3,
    TEMPORARY: 1,
    f"{TEMPORARY}>in lambda": 1,
    f"{TEMPORARY}>shared_inline": 1,
    "shared_inline": 2,
    "twice": 3,
    "idle [wait]": 1,
    "queued [record] {kind=job}": 1,
    "job {kind=job}": 1,
}


def sites(*what):
    return parse_windows(spanbpf("list", "-f", "json", *what).stdout)


def assert_calls(program, calls):
    windows, _ = profile_command(program)
    assert summed(windows) == summed(windows, "kernelCount") == calls and losses(windows) == {}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        ["-std=c99", "-O0", *STATIC],
        ["-std=c11", "-O2", "-fstack-protector-strong", *SHARED],
        ["-std=gnu17", "-O3", "-static", "-s", "-Wl,--gc-sections", *STATIC],
        ["-std=c99", "-O2", "-fuse-ld=lld", "-Wl,--gc-sections", "-fvisibility=hidden", *STATIC],
        ["-std=c99", "-O1", "-no-pie", "-fno-pie", *SHARED],
        ["-std=c11", "-O2", "-fuse-ld=gold", "-Wl,--gc-sections,--icf=all", *STATIC],
        ["-std=c11", "-O2", "-fPIE", "-static-pie", *STATIC],
    ],
)
def test_c_scopes_end_however_they_are_left(tmp_path, compiler, flags):
    program, source = tmp_path / "program", SOURCES / "language.c"
    command(compiler, *STRICT, source, *flags, "-o", program)
    assert_calls(program, C_CALLS)
    lines = source.read_text().splitlines()
    macros = [
        number
        for number, line in enumerate(lines, 1)
        if re.search("SPANBPF_(SPAN|FUNC|ENTER|WAIT|RECORD)", line)
    ]
    assert [(site["file"], site["line"]) for site in sites(program)] == [
        (str(source), number) for number in macros
    ]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_c_inline_definition_draws_no_warning(compiler):
    source = SOURCES / "language.c"
    command(compiler, *STRICT, "-std=c99", "-DONLY_INLINE", "-c", source, "-o", os.devnull)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", [["-std=c++11", "-O0"], ["-std=c++20", "-O2", "-fPIC"]])
def test_cpp_exceptions_templates_and_inline_functions(tmp_path, compiler, flags):
    program, second, source = tmp_path / "program", tmp_path / "second.o", SOURCES / "language.cpp"
    command(compiler, *STRICT, *flags, "-DSECOND_FILE", "-c", source, "-o", second)
    command(compiler, *STRICT, *flags, source, second, *STATIC, "-o", program)
    assert_calls(program, CPP_CALLS)
    names = [site["name"] for site in sites(program)]
    assert names.count("twice") == names.count("shared_inline") == names.count("[dynamic]") == 1


@pytest.mark.parametrize("compiler", ["gcc", "g++", "clang", "clang++"])
def test_a_name_that_is_not_constant_does_not_compile(compiler):
    source = "#include <spanbpf.h>\nvoid f(const char *name) { %s(name); }"
    words = [
        compiler,
        f"-I{ROOT}/include",
        "-fsyntax-only",
        "-x",
        "c++" if "+" in compiler else "c",
        "-",
    ]
    command(*words, input=source % "SPANBPF_SPAN_DYNAMIC")
    command(*words, input=source % "SPANBPF_SPAN", status=1)


@pytest.mark.parametrize(
    "compiler, source", [("gcc", "c"), ("clang", "c"), ("g++", "cpp"), ("clang++", "cpp")]
)
def test_disabled_spans_leave_no_trace_and_need_no_library(compiler, source):
    words = [compiler, *STRICT, "-DSPANBPF_DISABLE", "-O0", "-S", "-o", "-"]
    assembly = command(*words, f"language.{source}", cwd=SOURCES).stdout
    assert "main" in assembly and "spanbpf" not in assembly.lower() and "caught" not in assembly


def test_a_plugin_with_its_own_copy_of_the_runtime_joins_the_same_tree(tmp_path):
    host, plugin, source = tmp_path / "host", tmp_path / "plugin.so", SOURCES / "plugin.c"
    command("gcc", f"-I{ROOT}/include", "-shared", "-fPIC", source, *STATIC, "-o", plugin)
    command("gcc", f"-I{ROOT}/include", "-DHOST", source, *STATIC, "-ldl", "-o", host)
    windows, _ = profile_command(host, plugin)
    assert summed(windows) == {"host": 1, "host>plugin_work": 2, "host>plugin_work>inside": 4}

    command("gcc", f"-I{ROOT}/include", "-DHOST", "-DSPANBPF_DISABLE", source, "-ldl", "-o", host)
    windows, _ = profile_command(host, plugin)
    assert summed(windows) == {"plugin_work": 2, "plugin_work>inside": 4}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("runtime", [STATIC, SHARED], ids=["static", "shared"])
@pytest.mark.parametrize("host_flags", [STATIC, ["-DSPANBPF_DISABLE"]], ids=["marked", "plain"])
def test_a_plugin_may_have_large_thread_locals(tmp_path, compiler, runtime, host_flags):
    host, plugin, source = tmp_path / "host", tmp_path / "plugin.so", SOURCES / "plugin.c"
    words = [compiler, f"-I{ROOT}/include", "-O2", source]
    locals_ = "__thread char scratch[65536]; char *use(void) { return scratch; }"
    command(*words, *runtime, "-shared", "-fPIC", "-xc", "-", "-o", plugin, input=locals_)
    command(*words, "-DHOST", *host_flags, "-ldl", "-o", host)
    windows, _ = profile_command(host, plugin)
    calls = {"host": 1, "host>plugin_work": 2, "host>plugin_work>inside": 4}
    if host_flags != STATIC:
        calls = {"plugin_work": 2, "plugin_work>inside": 4}
    assert summed(windows) == summed(windows, "kernelCount") == calls and losses(windows) == {}


def test_no_symbol_makes_a_program_look_sanitized():
    """BOLT refuses a program that has one."""
    assert "san_init" not in command("nm", BUILD / "libspanbpf.a").stdout


def test_two_plugins_loaded_after_the_attach_each_with_the_static_runtime(tmp_path, start, attach):
    source, plugins = SOURCES / "plugin.c", [tmp_path / "first.so", tmp_path / "second.so"]
    for plugin in plugins:
        command(
            "gcc", f"-I{ROOT}/include", "-O2", "-shared", "-fPIC", source, *STATIC, "-o", plugin
        )
    command("gcc", f"-I{ROOT}/include", "-DHOST", source, *STATIC, "-ldl", "-o", tmp_path / "host")
    subject = start(tmp_path / "host", *plugins).reach_checkpoint()
    loader = attach(subject.pid)
    subject.go()
    windows = loader.wait()
    assert summed(windows) == {"host": 1, "host>plugin_work": 2, "host>plugin_work>inside": 4}
    assert losses(windows) == {} and subject.wait() == 0


@pytest.mark.parametrize("in_library", [STATIC, SHARED])
@pytest.mark.parametrize("in_program", [STATIC, SHARED])
def test_a_linked_library_joins_the_same_tree_whichever_runtime_each_has(
    tmp_path, in_library, in_program
):
    host, library, source = tmp_path / "host", tmp_path / "library.so", SOURCES / "plugin.c"
    command(
        "gcc", f"-I{ROOT}/include", "-O2", "-shared", "-fPIC", source, *in_library, "-o", library
    )
    words = ["-DHOST", source, *in_program, "-Wl,--no-as-needed", library, "-ldl", "-o", host]
    command("gcc", f"-I{ROOT}/include", "-O2", *words)
    command(host, library)
    windows, _ = profile_command(host, library)
    assert summed(windows) == {"host": 1, "host>plugin_work": 2, "host>plugin_work>inside": 4}
    assert summed(windows, "kernelCount") == summed(windows) and losses(windows) == {}


@pytest.mark.parametrize("flag", ["-fsanitize=address,undefined", "-fsanitize=thread", "-flto"])
@pytest.mark.parametrize("compiler", [["gcc"], ["clang", "-fuse-ld=lld"]])
def test_sanitizers_report_nothing_of_ours_and_lto_changes_nothing(tmp_path, compiler, flag):
    program = tmp_path / "work"
    command(
        *compiler,
        "-D_GNU_SOURCE",
        f"-I{ROOT}/include",
        "-O2",
        flag,
        SOURCES / "work.c",
        *STATIC,
        "-o",
        program,
    )
    environment = {**os.environ, "ASAN_OPTIONS": "detect_stack_use_after_return=1"}
    words = ["setarch", "--addr-no-randomize", program, "threads", 2000]
    assert not command(*words, env=environment).stderr
    windows, done = profile_command(*words, env=environment)
    assert summed(windows) == requests(8 * 2000) and losses(windows) == {} and not done.stderr


def test_the_shared_runtime_needs_libc_alone_and_exports_only_what_the_macros_call():
    library = BUILD / "libspanbpf.so"
    needed = [
        line for line in command("readelf", "-d", library).stdout.splitlines() if "NEEDED" in line
    ]
    assert all("libc.so" in line or "ld-linux" in line for line in needed)
    exported = command("nm", "-D", "--defined-only", "-j", library).stdout.split()
    assert {name.split("@")[0] for name in exported} - {
        "SPANBPF_1",
        "SPANBPF_1.1",
        "SPANBPF_1.2",
    } == {
        "spanbpf_top",
        "spanbpf_find_top",
        "spanbpf_begin",
        "spanbpf_end",
        "spanbpf_enter",
        "spanbpf_enter_dynamic",
        "spanbpf_enter_label",
        "spanbpf_leave",
        "spanbpf_id",
        "spanbpf_record",
        "spanbpf_now",
        "spanbpf_resume",
        "spanbpf_suspend",
        *HOOKS,
    }
    in_archive = command("nm", "-g", "--defined-only", "-j", BUILD / "libspanbpf.a").stdout.split()
    assert {name for name in in_archive if not name.startswith("spanbpf_")} == {
        "_.stapsdt.base",
        *HOOKS,
    }


def test_list_shows_a_process_as_it_shows_its_file(start):
    subject = start(WORK, "batches", 1).reach_checkpoint()
    assert sites("-p", subject.pid) == sites(WORK)
    assert {path.split(">")[-1] for path in requests(1)} < {site["name"] for site in sites(WORK)}
    assert "work.c:" in spanbpf("list", WORK).stdout
