"""Inlined functions and source lines, from every form of DWARF, and in each export."""

import json
import os
import re
import shutil
import struct

import pytest
from harness import STATIC, profile_command
from stack_paths import PROGRAMS, STACKS, build, frames, line_of, lines_of, stacks, under
from support import ROOT, command, losses, spanbpf
from timing import measured_time

UNMARKED = "-DSPANBPF_DISABLE"
LOOP, THRICE, ONCE, SITE, CALL, TOP = (
    line_of("inlined.c", mark) for mark in ("loop", "thrice", "once", "site", "call", "top")
)


def assert_inlined(program):
    (window,), done = profile_command(program, flags=STACKS)
    inner = frames(window, "inner")
    assert under([window], "main>outer>middle>inner") > 0 and "warning" not in done.stderr
    assert all(span["inlined"] for span in inner + frames(window, "middle"))
    assert not any("inlined" in span for span in frames(window, "outer"))
    assert lines_of(inner).keys() - {0} == {LOOP}
    assert lines_of(inner, "callLines").keys() == {THRICE, ONCE}
    assert lines_of(frames(window, "middle"), "callLines").keys() == {CALL}
    assert lines_of(frames(window, "outer"), "callLines").keys() == {TOP}
    assert {line["file"] for span in inner for line in span["lines"]} == {
        str(PROGRAMS / "inlined.c")
    }


@pytest.mark.parametrize(
    "flags",
    [
        "gcc -gdwarf-4",
        "gcc -gdwarf-5 -gz",
        "gcc -gdwarf-4 -gz=zlib-gnu -static",
        "gcc -gdwarf-5 -gsplit-dwarf",
        "gcc -gdwarf-4 -gsplit-dwarf",
        "gcc -g -flto",
        "gcc -g1 -gdwarf64 -fuse-ld=mold",
        "gcc -g -ffunction-sections -Wl,--gc-sections -fuse-ld=gold -no-pie",
        "clang -gdwarf-4",
        "clang -gdwarf-5 -fuse-ld=lld",
        "clang -gdwarf-5 -gsplit-dwarf",
        "clang -gline-tables-only",
    ],
)
def test_every_form_of_dwarf_gives_the_same_frames_and_lines(tmp_path, flags):
    assert_inlined(build(tmp_path, "inlined.c", *flags.split(), UNMARKED))


def split_off(program, compression="zlib"):
    compress = f"--compress-debug-sections={compression}"
    command("objcopy", "--only-keep-debug", compress, program, f"{program}.debug")
    command("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)


@pytest.mark.parametrize("relative, compression", [([], "zlib"), (["--relative"], "zstd")])
def test_a_debug_file_and_the_file_that_dwz_shares_are_found(tmp_path, relative, compression):
    program = build(tmp_path, "inlined.c", "gcc", "-g", UNMARKED)
    command(
        "dwz",
        "-m",
        tmp_path / "shared",
        *relative,
        program,
        shutil.copy(program, tmp_path / "twin"),
    )
    command("objcopy", f"--compress-debug-sections={compression}", tmp_path / "shared")
    split_off(program, compression)
    assert_inlined(program)
    (tmp_path / "shared").unlink()
    windows, done = profile_command(program, flags=STACKS)
    assert under(windows, "main>outer") > 0
    assert re.search("inlined functions of .*program are missing.*shared", done.stderr)


def packaged(directory, flags, packer):
    """The unit that is sampled has another on either side of it."""
    for name in ("first", "last"):
        (directory / f"{name}.c").write_text(f"int {name}(int n) {{ return n * n; }}")
    compiler = [*flags.split(), "-O2", "-gsplit-dwarf", "-ffunction-sections", UNMARKED]
    sources = [directory / "first.c", PROGRAMS / "inlined.c", directory / "last.c"]
    units = [directory / f"{source.stem}.o" for source in sources]
    for source, unit in zip(sources, units):
        command(*compiler, f"-I{ROOT}/include", "-c", source, "-o", unit)
    command(compiler[0], *units, "-o", directory / "program")
    splits = [unit.with_suffix(".dwo") for unit in units]
    command(packer, *splits, "-o", directory / "program.dwp")
    for split in splits:
        split.unlink()
    return directory / "program"


@pytest.mark.parametrize(
    "flags, packer",
    [("gcc -gdwarf-4", "dwp"), ("clang -gdwarf-4", "llvm-dwp"), ("clang -gdwarf-5", "llvm-dwp")],
)
def test_split_dwarf_is_read_from_a_package(tmp_path, flags, packer):
    program = packaged(tmp_path, flags, packer)
    command("objcopy", "--compress-debug-sections", f"{program}.dwp")
    split_off(program)
    assert_inlined(program)


def test_a_package_names_a_saved_profile_later(tmp_path):
    program = packaged(tmp_path, "gcc -gdwarf-4", "dwp")
    command("strip", program, "-o", tmp_path / "server")
    (window,), _ = profile_command(tmp_path / "server", flags=STACKS)
    named = spanbpf("format", "--symbols", tmp_path, input=json.dumps(window))
    assert under([json.loads(named.stdout)], "main>outer>middle>inner") > 0 and not named.stderr


def test_large_dwarf_that_has_no_room_to_be_unpacked_is_reported(tmp_path):
    program = build(tmp_path, "inlined.c", "gcc", "-g", UNMARKED)
    (tmp_path / "zeros").write_bytes(bytes(9 << 20))
    command("objcopy", f"--add-section=.debug_addr={tmp_path}/zeros", program)
    split_off(program, "zstd")
    for directory, has_room in ((tmp_path / "none", False), (tmp_path, True)):
        environment = {**os.environ, "TMPDIR": str(directory)}
        (window,), done = profile_command(program, flags=STACKS, env=environment)
        assert bool(frames(window, "inner")) == has_room == ("set TMPDIR" not in done.stderr)


@pytest.mark.parametrize("fault", ["missing", "of another build", "a damaged package"])
def test_unusable_split_dwarf_costs_only_the_inlined_functions_and_says_so(tmp_path, fault):
    program = packaged(tmp_path, "gcc -gdwarf-4", "dwp")
    package = tmp_path / "program.dwp"
    if fault == "a damaged package":
        (tmp_path / "index").write_bytes(struct.pack("<4I", 2, 4, 2**32 - 1, 2**32 - 1))
        command("objcopy", f"--update-section=.debug_cu_index={tmp_path}/index", package)
    else:
        package.unlink()
    if fault == "of another build":
        other = [tmp_path / "first.c", "-o", tmp_path / "inlined.o"]
        command("gcc", "-gdwarf-4", "-gsplit-dwarf", "-c", *other)
    (window,), done = profile_command(program, flags=STACKS)
    assert LOOP in lines_of(frames(window, "outer")) and not frames(window, "inner")
    assert done.stderr.count("needs .dwo files") == 1


def test_a_compressed_table_of_symbols_names_a_stripped_file(tmp_path):
    """Fedora calls it MiniDebugInfo."""
    program = build(tmp_path, "inlined.c", "gcc", UNMARKED)
    command("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    command("xz", tmp_path / "mini")
    command("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program)
    assert under(profile_command(program, flags=STACKS)[0], "main>outer") > 0


def test_damaged_dwarf_costs_no_names(tmp_path):
    program = build(tmp_path, "inlined.c", "gcc", "-g", UNMARKED)
    (tmp_path / "junk").write_bytes(bytes(range(256)) * 8)
    for section in ("info", "abbrev", "line"):
        command(
            "objcopy",
            f"--update-section=.debug_{section}={tmp_path}/junk",
            program,
            tmp_path / section,
        )
        windows, _ = profile_command(tmp_path / section, flags=STACKS)
        assert under(windows, "main>outer") > 0 and losses(windows) == {}


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    return build(tmp_path_factory.mktemp("marked"), "inlined.c", "gcc", "-g", *STATIC)


@pytest.fixture(scope="module")
def saved(marked):
    (window,), _ = profile_command(marked, flags=STACKS)
    return window


def export(window, file, *flags):
    spanbpf("format", "-o", file, *flags, input=json.dumps(window))
    return file


def test_a_span_has_its_site_and_stands_for_its_function(saved):
    (span,) = (span for span in frames(saved, "outer") if not span["parentId"])
    assert (span["file"], span["line"]) == (str(PROGRAMS / "inlined.c"), SITE)
    assert under([saved], "^outer>middle>inner") > 0 == under([saved], "^outer>outer")
    calls = lines_of(frames(saved, "inner"), "callLines")
    with measured_time():
        assert 1.7 < calls[THRICE] / calls[ONCE] < 5.5


def test_without_inlines_their_time_is_at_the_line_of_the_call(marked, saved, tmp_path):
    (collected,), _ = profile_command(marked, flags=[*STACKS, "--no-inlines"])
    folded = json.loads(export(saved, tmp_path / "folded.json", "--no-inlines").read_text())
    for window in (collected, folded):
        assert not any(span.get("inlined") for span in window["spans"])
        own = lines_of(frames(window, "outer"))
        assert max(own, key=own.get) == CALL
    for field in ("netNanos", "samples", "count"):
        assert stacks([folded], field)["outer"] == stacks([saved], field)["outer"]


def test_pprof_shows_the_hot_lines_and_which_frames_are_inlined(saved, tmp_path):
    pprof = ["go", "tool", "pprof", "-unit=ns", "-nodefraction=0"]
    file = export(saved, tmp_path / "profile.pb.gz")
    in_loop = sum(span["exclusiveNanos"] for span in frames(saved, "inner"))
    top = command(*pprof, "-top", "-lines", file).stdout
    flat = re.search(rf"(\d+)ns .* inner {PROGRAMS}/inlined.c:{LOOP} \(inline\)", top)
    assert int(flat[1]) == in_loop
    listing = command(*pprof, "-list=middle", file).stdout
    calls = [re.search(rf"(\d+)ns +{line}:\s+inner\(", listing) for line in (THRICE, ONCE)]
    assert sum(int(call[1]) for call in calls) == in_loop


def test_callgrind_annotate_shows_the_hot_line(saved, tmp_path):
    file = export(saved, tmp_path / "callgrind.out", "-f", "callgrind")
    in_loop = sum(span["exclusiveNanos"] for span in frames(saved, "inner"))
    done = command("callgrind_annotate", "--auto=yes", file)
    assert (
        re.search(rf"^ *{in_loop:,} .*/\* loop \*/", done.stdout, re.MULTILINE) and not done.stderr
    )
