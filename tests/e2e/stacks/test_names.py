"""The names of Rust, of a JIT compiler's code, and of code that was moved to huge pages."""

import pathlib
import re

import pytest
from harness import profile_command
from stack_paths import STACKS, build, stacks, under
from support import BUILD, command
from users import NOBODY

RUST = """mod shop {
    pub trait Total { fn total(&self) -> u64; }
    pub struct Cart<T>(pub T);
    impl Total for Cart<u64> {
        #[inline(never)]
        fn total(&self) -> u64 { let mut sum = 0; for n in 0..self.0 { sum ^= unsafe { std::ptr::read_volatile(&n) } } sum }
    }
}
fn main() { use shop::Total; println!("{}", shop::Cart(200_000_000u64).total()); }"""
# The labels stand for what a newer compiler makes of C++20's constraints: no demangler reads them.
CONSTRAINED = """volatile long sink;
inline __attribute__((always_inline)) void inner(void) __asm__("_Z5innerIiQ");
inline void inner(void) { for (long i = 0; i < 100000000; i++) sink = i; }
__attribute__((noinline)) void outer(void) __asm__("_Z5outerIiQ");
void outer(void) { inner(); }
int main(void) { outer(); return 0; }"""
MOVER = r"""#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
volatile long sink;
__asm__(".text; .zero 16384");
__attribute__((noinline)) void burn(void) { for (long i = 0; i < 1000000; i++) sink++; }
__asm__(".text; .zero 16384");
static int move(struct dl_phdr_info *info, size_t size, void *unused)
{
    for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
        size_t from = (info->dlpi_addr + p->p_vaddr) & -4096ul, to = (size_t)burn + 4096;
        if (p->p_type != PT_LOAD || !(p->p_flags & PF_X) || to - from > p->p_memsz + 4096) continue;
        if (PART) from = (size_t)burn & -4096ul; else to = info->dlpi_addr + p->p_vaddr + p->p_memsz;
        void *copy = mmap(0, to - from, 7, SHARING | MAP_ANONYMOUS, -1, 0);
        mprotect(memcpy(copy, (void *)from, to - from), to - from, PROT_READ | PROT_EXEC);
        return mremap(copy, to - from, to - from, MREMAP_MAYMOVE | MREMAP_FIXED, from) == (void *)from;
    }
    return 0;
}
int main(void) { if (dl_iterate_phdr(move, 0)) for (puts("ready"), fflush(stdout);;) burn(); }"""


def test_a_symbol_that_cannot_be_demangled_has_its_name_from_dwarf(tmp_path):
    command("gcc", "-O2", "-g", "-x", "c", "-", "-o", tmp_path / "program", input=CONSTRAINED)
    (window,), _ = profile_command(tmp_path / "program", flags=STACKS)
    assert under([window], "main>outer>inner") > 0


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]])
def test_rusts_functions_have_their_own_names_inlined_or_not(tmp_path, mangling):
    (tmp_path / "till.rs").write_text(RUST)
    command("/usr/bin/rustc", "-O", "-g", *mangling, "till.rs", cwd=tmp_path)
    (window,), _ = profile_command(tmp_path / "till", flags=STACKS)
    names = {span["name"] for span in window["spans"]}
    assert {
        "till::main",
        "<till::shop::Cart<u64> as till::shop::Total>::total",
    } <= names
    assert any(
        span.get("inlined") and span["name"].startswith("core::") for span in window["spans"]
    )
    assert not [name for name in names if re.search(r"^_ZN|^_R|\$LT\$|::h[0-9a-f]{16}", name)]


@pytest.mark.parametrize(
    "flags",
    [
        "-DPART=0 -DSHARING=MAP_PRIVATE",
        "-DPART=1 -DSHARING=MAP_PRIVATE -fuse-ld=lld",
        "-DPART=0 -DSHARING=MAP_SHARED -fuse-ld=lld -no-pie",
        "-DPART=0 -DSHARING=MAP_PRIVATE -Wl,-z,noseparate-code,-z,max-page-size=0x200000",
        "-DPART=1 -DSHARING=MAP_PRIVATE -shared -fPIC -Wl,-Bsymbolic",
    ],
)
def test_code_that_was_moved_to_anonymous_memory_keeps_its_names(tmp_path, start, attach, flags):
    """A shared mapping has an inode, as one from hugetlbfs has."""
    program = tmp_path / "mover"
    words = ["-O2", "-D_GNU_SOURCE", "-fno-toplevel-reorder", *flags.split(), "-xc", "-"]
    command("gcc", *words, "-o", program, input=MOVER)
    if "-shared" in flags:
        command("gcc", program, "-o", program := tmp_path / "host")
    windows = attach(start(program).reach_checkpoint().pid, *STACKS, "-d", "100ms").wait()
    assert under(windows, "_start>.*>main>burn") > 0 == under(windows, r"\[(unknown|truncated)]")


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    return build(
        tmp_path_factory.mktemp("generated"), "generated.c", "gcc", "-fno-omit-frame-pointer"
    )


@pytest.fixture
def with_map(generated):
    """Returns the names of the generated code, and the messages."""

    def profile(text, *words, wrapper=()):
        (window,), done = profile_command(*wrapper, generated, *words, flags=STACKS, input=text)
        pathlib.Path(f"/tmp/perf-{window['pid']}.map").unlink(missing_ok=True)
        own = {span["id"] for span in window["spans"] if span["name"] == "main"}
        below = [span for span in window["spans"] if span["parentId"] in own]
        return max(below, key=lambda span: span["samples"])["name"], done.stderr.decode()

    return profile


@pytest.mark.parametrize(
    "text",
    [
        b"70000000 20 LazyCompile:*f a.js:1\n",
        b"\xef\xbb\xbf0x0000000070000000\t0x20  LazyCompile:*f a.js:1 \r\n\r\n",
        b"70000000 20 old\n6fffff00 1000 LazyCompile:*f a.js:1\n70000100 10 other\n70000000 0 empty",
        b"6f000000 2000000 old\n70000000 20 LazyCompile:*f a.js:1",
    ],
)
def test_the_newest_line_of_a_perf_map_names_generated_code(with_map, text):
    name, messages = with_map(text)
    assert name == "LazyCompile:*f a.js:1" and "warning" not in messages


def test_a_perf_map_is_untrusted(with_map):
    junk = b"1 2 fine\n\0\xff\n-1 -1 x\nffffffffffffffff ffffffffffffffff x\n" + b"7" * 100_000
    name, messages = with_map(junk + b"\n70000000 20 \x1b[2J\xff" + b"x" * 9000 + b"\n")
    assert (
        name.startswith("\x1b[2J\\xffx") and len(name) < 600 and "malformed at line 2" in messages
    )
    name, messages = with_map(b"70000000 20 planted\n", NOBODY)
    assert name == "[unknown]" and "belongs to another user" in messages


def test_a_perf_map_is_found_in_a_container(with_map, generated):
    """The build may be under /tmp too, and `run` preloads a library from there."""
    script = (
        f'exec 3<"$0" 4<"{BUILD}" && mount -t tmpfs none /tmp && mkdir -p "{BUILD}" && '
        f'mount --no-canonicalize --bind /proc/self/fd/4 "{BUILD}" && exec /proc/self/fd/3'
    )
    wrapper = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script]
    assert with_map(b"70000000 20 contained\n", wrapper=wrapper)[0] == "contained"


@pytest.mark.native
def test_nodes_javascript_has_its_names_and_callers(tmp_path):
    script = "function hot(n) { let s = 0; while (n--) s = (s * 31 + n) | 0; return s }; for (const end = Date.now() + 400; Date.now() < end;) hot(1e6)"
    flags = ["--perf-basic-prof", "--no-turbo-inlining"]
    (window,), _ = profile_command("node", *flags, "-e", script, flags=STACKS, cwd=tmp_path)
    pathlib.Path(f"/tmp/perf-{window['pid']}.map").unlink()
    assert any(re.search(r"node::Start>.*>\w+:\*hot ", path) for path in stacks([window]))
