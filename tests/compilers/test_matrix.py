"""Marking never breaks a build: code that compiles cleanly without spans does so with them."""

import concurrent.futures
import os
import re

import pytest
from support import BUILD, ROOT, command

HERE = ROOT / "tests" / "compilers"
PROGRAMS = ROOT / "tests" / "e2e" / "programs"
NEWEST = ROOT / "build" / "compilers" / "bin"
FOLDERS = {"system": "", **({"newest": f"{NEWEST}/"} if NEWEST.exists() else {})}

COMMON = "all extra pedantic shadow conversion sign-conversion cast-qual cast-align undef vla"
COMMON += " redundant-decls missing-declarations null-dereference format=2 double-promotion"
IN_C = "declaration-after-statement strict-prototypes nested-externs bad-function-cast c++-compat"
IN_CPP = "old-style-cast zero-as-null-pointer-constant non-virtual-dtor extra-semi"
WARNINGS = {
    "gcc": f"{COMMON} {IN_C} logical-op duplicated-branches jump-misses-init",
    "g++": f"{COMMON} {IN_CPP} logical-op useless-cast effc++",
    "clang": f"{COMMON} {IN_C} comma unreachable-code missing-variable-declarations extra-semi-stmt",
    "clang++": f"{COMMON} {IN_CPP} comma unreachable-code extra-semi-stmt",
}
STANDARDS = {"c": ["c99", "c11", "c2x"], "c++": ["c++11", "c++17", "c++2b"]}
MODES = ["-O0", "-O2", "-Os -fPIC", "-O3 -fPIC", "-O2 -DSPANBPF_COMPACT", "-O2 -DSPANBPF_DISABLE"]
TARGETS = {"x86_64": "arch=haswell", "aarch64": "+crc"}


@pytest.fixture(params=FOLDERS)
def folder(request):
    return FOLDERS[request.param]


def language_of(compiler):
    return "c++" if "++" in compiler else "c"


def compile_all(commands):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for done in pool.map(lambda words: command(*words), commands):
            assert not done.stderr


@pytest.mark.parametrize("compiler", WARNINGS)
def test_every_macro_is_clean_under_each_standard_and_warning(folder, compiler):
    language = language_of(compiler)
    words = [folder + compiler, f"-I{ROOT}/include", "-Werror", "-c", "-o", os.devnull]
    words += [f"-W{name}" for name in WARNINGS[compiler].split()]
    compile_all(
        [*words, f"-std={standard}", *mode.split(), "-x", language, HERE / "marked.c"]
        for standard in STANDARDS[language]
        for mode in MODES
    )


@pytest.mark.parametrize("compiler", WARNINGS)
def test_a_span_fits_in_a_function_with_any_attribute(folder, compiler):
    machine = os.uname().machine
    attributes = [f'target("{TARGETS[machine]}")', "noinline", "cold", "flatten"]
    attributes += ["no_instrument_function", "no_sanitize_address", 'section("own")']
    attributes += ["optnone, noinline"] if "clang" in compiler else ['optimize("O0")']
    if machine == "x86_64":
        attributes += ['target("avx2")', 'target_clones("avx2", "default")', "ms_abi"]
        attributes += [] if "clang" in compiler else ['target("general-regs-only")']
    source = "#include <spanbpf.h>\n" + "".join(
        f'__attribute__(({each})) int f{number}(int n) {{ SPANBPF_SPAN("f"); return n * 3; }}\n'
        for number, each in enumerate(attributes)
    )
    words = [folder + compiler, f"-I{ROOT}/include", "-Wall", "-Werror", "-c", "-o", os.devnull]
    for mode in MODES:
        command(*words, *mode.split(), "-x", language_of(compiler), "-", input=source)


@pytest.mark.parametrize("compiler", WARNINGS)
@pytest.mark.parametrize("flags", [[], ["-fPIC"]])
def test_an_optimized_span_is_inline(folder, compiler, flags):
    """Only gcc has the choice, which lets it compile a function that has a target of its own."""
    words = [folder + compiler, f"-I{ROOT}/include", "-O2", *flags, "-S", "-o", "-"]

    def called(exceptions):
        text = command(*words, exceptions, "-x", language_of(compiler), HERE / "marked.c").stdout
        names = re.findall(r"^\s(?:callq?|jmp|bl?)\s+\*?(\w*spanbpf\w*)", text, re.MULTILINE)
        assert "spanbpf_enter" in names
        return {name for name in names if not re.fullmatch("spanbpf_[a-z_]*[a-z]", name)}

    assert called("-fno-exceptions") == set()
    # An exception may take a call, but none that is given a guard's address and keeps it in memory.
    assert [name for name in called("-fexceptions") if "spanbpf_close_" not in name] == []


def test_an_idle_span_opens_with_no_call_in_a_file_that_outgrows_gccs_inlining(folder):
    source = "#include <spanbpf.h>\nvoid work(int);\n" + "".join(
        f"void f{n}(void) {{ SPANBPF_FUNC(); work({n}); work(0); }}\n" for n in range(300)
    )
    words = [folder + "gcc", f"-I{ROOT}/include", "-O2", "-S", "-o", "-", "-x", "c", "-"]
    text = command(*words, input=source).stdout
    calls = re.findall(r"^\s(?:call|jmp|bl?)\s+(spanbpf\w*_)\b", text, re.MULTILINE)
    assert set(calls) - {"spanbpf_close_"} == {"spanbpf_count_"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_runtime_builds_and_runs(folder, compiler, tmp_path):
    sources = sorted((ROOT / "user" / "runtime").rglob("*.c"))
    flags = ["-std=gnu11", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-I{ROOT}/user"]
    flags += ["-DSPANBPF_IN_RUNTIME_", "-Wall", "-Wextra", "-Werror", "-fPIC", "-fsyntax-only"]
    command(folder + compiler, *flags, *sources)
    words = [f"-I{ROOT}/include", "-O2", PROGRAMS / "language.c", BUILD / "libspanbpf.a"]
    command(folder + compiler, *words, "-pthread", "-o", tmp_path / "program")
    command(tmp_path / "program")


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_position_independent_code_runs_under_gccs_sanitizers(sanitizer, tmp_path):
    source = '#include <spanbpf.h>\nint main(void) { SPANBPF_SPAN("main"); return 0; }\n'
    words = ["gcc", f"-I{ROOT}/include", "-O2", "-fPIC", f"-fsanitize={sanitizer}", "-pthread"]
    files = ["-x", "c", "-", "-x", "none", BUILD / "libspanbpf.a", "-o", tmp_path / "marked"]
    command(*words, *files, input=source)
    assert not command("setarch", "-R", tmp_path / "marked").stderr
