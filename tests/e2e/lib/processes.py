"""Looks at running processes, which open and close files and start children at any moment."""

import contextlib
import os
import pathlib
import time


def eventually(look, patience=30):
    """Calls `look` until it returns something true, and returns that."""
    deadline = time.monotonic() + patience
    while not (seen := look()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return seen


def read_each(paths, read):
    """What `read` returns for each entry of /proc that is still there when its turn comes."""
    results = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            results.append(read(path))
    return results


def open_files(pid):
    return read_each(pathlib.Path(f"/proc/{pid}/fd").iterdir(), os.readlink)


def descriptor_infos(pid):
    return read_each(pathlib.Path(f"/proc/{pid}/fdinfo").iterdir(), pathlib.Path.read_text)


def status_of(pid):
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def children_named(pid, name):
    """The PIDs of the living children, of any of the process's threads, that have that name."""
    threads = pathlib.Path(f"/proc/{pid}/task").iterdir()
    children = " ".join(read_each(threads, lambda thread: (thread / "children").read_text()))
    return [
        int(status["Pid"])
        for status in read_each(children.split(), status_of)
        if status["Name"] == name and not status["State"].startswith("Z")
    ]


def peak_mib(pid):
    """The peak memory of a loader, with that of the ELF helpers that it has now."""
    statuses = read_each([pid, *children_named(pid, "spanbpf-elf")], status_of)
    return sum(int(status.get("VmHWM", "0 kB").split()[0]) for status in statuses) >> 10
