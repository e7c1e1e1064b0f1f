"""A target's files, which the ELF helper parses: huge, crafted, or cut while in use."""

import contextlib
import os
import pathlib
import re
import signal
import struct

import pytest
from harness import SOURCES, STATIC, STRICT
from processes import children_named, eventually, open_files, peak_mib, status_of
from support import SPANBPF, command, error_of, losses, spanbpf, summed

GIB = 1 << 30
SECTION = struct.Struct("<IIQQQQIIQQ")


@pytest.fixture
def build(tmp_path):
    def build_program(*flags):
        program = tmp_path / "program"
        command("gcc", *STRICT, "-O1", *flags, SOURCES / "tables.c", *STATIC, "-o", program)
        return program

    return build_program


def inflate(program, name, size):
    """Moves a section to the end of the file, and pads it with a hole."""
    image = bytearray(program.read_bytes())
    (table,) = struct.unpack_from("<Q", image, 40)
    count, names = struct.unpack_from("<HH", image, 60)
    headers = [list(SECTION.unpack_from(image, table + n * SECTION.size)) for n in range(count)]
    index, header = next(
        (index, header)
        for index, header in enumerate(headers)
        if image.startswith(name.encode() + b"\0", headers[names][4] + header[0])
    )
    content = image[header[4] : header[4] + header[5]]
    header[4:6] = len(image), size
    SECTION.pack_into(image, table + index * SECTION.size, *header)
    with open(program, "wb") as file:
        file.write(image + content)
        file.truncate(len(image) + size)


def multiply_sections(program, count):
    """Adds empty sections, in a hole. So many are counted in the first one's size."""
    image = bytearray(program.read_bytes())
    (table,) = struct.unpack_from("<Q", image, 40)
    struct.pack_into("<H", image, 60, 0)
    struct.pack_into("<Q", image, table + 32, count)
    with open(program, "wb") as file:
        file.write(image)
        file.truncate(table + count * SECTION.size)


def undefine(register):
    """The flag for DW_CFA_undefined. libdw makes room for all registers up to that one."""
    digits = [register >> shift & 0x7F for shift in (0, 7, 14, 21)]
    return f"-DESCAPE=7,{digits[0] | 0x80},{digits[1] | 0x80},{digits[2] | 0x80},{digits[3]}"


def wait_for(loader, text):
    def look():
        assert loader.process.poll() is None, loader.process.stderr.read()
        return text in pathlib.Path(loader.output.name).read_text()

    eventually(look)


def sample(attach, subject, until):
    """The windows, and the loader's peak memory in MiB."""
    loader = attach(subject.reach_checkpoint().pid, "--stacks", 499, "-w", "100ms")
    wait_for(loader, until)
    peak = peak_mib(loader.process.pid)
    return loader.stop(), peak


def test_debug_information_is_not_read_but_for_its_unwind_table(build, start, attach):
    program = build("-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    inflate(program, ".debug_info", 100 << 20)
    windows, peak = sample(attach, start(program), "spin_first")
    assert peak < 80 and losses(windows) == {}
    assert summed(windows, "samples")["spinning>main [frame]>spin_first [frame]"] > 0


@pytest.mark.parametrize("register", [100_000_000, 7_000_000], ids=["too large", "too slow"])
def test_a_crafted_unwind_table_is_a_counted_loss(build, start, attach, register):
    windows, peak = sample(attach, start(build(undefine(register))), "[truncated]")
    cut = summed(windows, "samples")["spinning>[truncated] [frame]"]
    assert peak < 200 and losses(windows)["deepStacks"] == cut > 0


def test_symbols_that_are_too_large_give_way_to_offsets(build, start, attach):
    program = build()
    inflate(program, ".strtab", GIB)
    assert sample(attach, start(program), "program+0x")[1] < 200


def test_a_file_with_too_many_sections_is_refused(build, start):
    program = build()
    multiply_sections(program, 4_000_000)
    pid = start(program).reach_checkpoint().pid
    assert "512 MiB" in error_of(spanbpf("list", program, status=1))
    # Marked spans need nothing from the file.
    spanbpf("attach", "-p", pid, "-d", "1ms")


def test_a_file_that_says_it_is_not_linked_has_no_functions(build):
    program = build("-no-pie")
    image = bytearray(program.read_bytes())
    (table,) = struct.unpack_from("<Q", image, 40)
    struct.pack_into("<H", image, 16, 1)  # ET_REL
    for index in range(struct.unpack_from("<H", image, 60)[0]):
        struct.pack_into("<Q", image, table + index * SECTION.size + 16, 0)  # sh_addr
    program.write_bytes(image)
    assert error_of(spanbpf("list", "--func", "spin_first", program, status=1))


def test_a_debug_file_may_be_cut_while_it_is_in_use(build, start, attach, tmp_path):
    program, debug_file = build(), tmp_path / "program.debug"
    command("objcopy", "--only-keep-debug", program, debug_file)
    command("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)
    subject = start(program).reach_checkpoint()
    loader = attach(subject.pid, "--stacks", 499, "-w", "100ms")
    wait_for(loader, "spin_first")
    debug_file.write_bytes(b"")
    subject.go()
    wait_for(loader, "spin_second")
    assert losses(loader.stop()) == {}


def lasting_helper(loader, mib):
    """The helpers that unwind and that read DWARF stay, and differ in their limits on memory."""

    def look():
        for helper in children_named(loader.process.pid, "spanbpf-elf"):
            with contextlib.suppress(OSError):
                if pathlib.Path(f"/proc/{helper}/cmdline").read_text().split("\0")[1:2] == [mib]:
                    return helper
        return None

    return eventually(look)


@pytest.mark.parametrize("mib", ["128", "2048"])
def test_the_helper_has_no_rights_and_none_of_the_loaders_descriptors(build, start, attach, mib):
    loader = attach(start(build()).reach_checkpoint().pid, "--stacks", 499, "-w", "100ms")
    wait_for(loader, "spin_first")
    helper = lasting_helper(loader, mib)
    status = status_of(helper)
    assert set(f"{status['Uid']} {status['Gid']}".split()) == {"65534"} and not status["Groups"]
    assert [int(status[key], 16) for key in ("CapEff", "CapPrm", "CapAmb")] == [0, 0, 0]
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert not re.search(
        "bpf-|perf_event|pidfd|/proc/|memfd:spanbpf ", " ".join(open_files(helper))
    )
    limits = pathlib.Path(f"/proc/{helper}/limits").read_text()
    assert re.search(r"Max data size +\d+ +\d+ ", limits)


def test_a_helper_that_is_killed_is_reported_and_costs_only_stacks(build, start, attach):
    subject = start(build()).reach_checkpoint()
    loader = attach(subject.pid, "--stacks", 499, "-w", "100ms")
    wait_for(loader, "spin_first")
    os.kill(lasting_helper(loader, "128"), signal.SIGKILL)
    loader.settle()
    subject.go()
    loader.until(lambda windows: any("main [frame]>spin_second" in p for p in summed(windows)))
    windows = loader.stop()
    assert "the helper process that reads ELF files died (Killed)" in loader.messages
    assert set(losses(windows)) <= {"deepStacks"}


def test_the_loader_limits_only_the_helpers_memory(build, tmp_path):
    calls = tmp_path / "calls"
    trace = ["strace", "-f", "-qq", "-e", "trace=prlimit64,setrlimit", "-o", calls]
    command(*trace, "sh", "-c", 'echo $$ >"$0.pid"; exec "$@"', calls, SPANBPF, "list", build())
    limited = re.findall(r"^(\d+) .*RLIMIT_(?:DATA|AS), \{", calls.read_text(), re.MULTILINE)
    assert limited and (tmp_path / "calls.pid").read_text().strip() not in limited
