"""Naming a stripped program's addresses later: from files, from packages and from debuginfod."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import profile_command
from processes import eventually
from stack_paths import STACKS, build, frames, line_of, lines_of, stacks, under
from support import command, error_of, spanbpf

CONTROL = "Package: p-dbgsym\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: p\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The program went through dwz, so its names are partly in a shared file."""
    directory = tmp_path_factory.mktemp("built")
    program = build(directory, "inlined.c", "gcc", "-g", "-DSPANBPF_DISABLE")
    twin = shutil.copy(program, directory / "twin")
    command("dwz", "-m", directory / "shared.debug", "-M", "/nowhere/shared.debug", program, twin)
    os.unlink(twin)
    command("objcopy", "--only-keep-debug", program, directory / "program.debug")
    return directory


@pytest.fixture(scope="module")
def saved(built, tmp_path_factory):
    stripped = tmp_path_factory.mktemp("deployed") / "server"
    command("strip", built / "program", "-o", stripped)
    windows, _ = profile_command(stripped, flags=[*STACKS, "-w", "50ms"])
    stripped.unlink()
    return "".join(json.dumps(window) + "\n" for window in windows)


def assert_named(done, saved):
    window, before = json.loads(done.stdout), json.loads(spanbpf("format", input=saved).stdout)
    assert not done.stderr and not any("server+" in path for path in stacks([window]))
    assert under([window], "^_start>.*>main>outer>middle>inner") > 0
    assert lines_of(frames(window, "inner")).keys() == {line_of("inlined.c", "loop")}
    for field in ("netNanos", "samples"):
        assert under([window], "^[^>]*", field) == under([before], "^[^>]*", field)


def test_a_profile_keeps_the_build_id_and_the_addresses(built, saved):
    build_id = re.search(r"Build ID: (\w+)", command("readelf", "-n", built / "program").stdout)[1]
    window = json.loads(spanbpf("format", input=saved).stdout)
    assert [each["buildId"] for each in window["modules"] if "server" in each["path"]] == [build_id]
    unnamed = [span for span in window["spans"] if span["name"].startswith("server+")]
    assert unnamed and all(
        (span["buildId"], f"server+{span['address']}") == (build_id, span["name"])
        for span in unnamed
    )


@pytest.mark.parametrize("name", ["program", "program.debug"])
def test_a_file_is_found_by_its_build_id_under_any_name(built, saved, tmp_path, name):
    (tmp_path / "a b").mkdir()
    shutil.copy(built / name, tmp_path / "a b" / "renamed")
    shutil.copy(built / "shared.debug", tmp_path)
    command("strip", built / "program", "-o", tmp_path / "stripped")
    (tmp_path / "notes.txt").write_text("not ELF")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert_named(spanbpf("format", "--symbols", tmp_path, input=saved), saved)


def test_a_debug_package_is_unpacked_and_removed(built, saved, tmp_path):
    for name in ("tree/DEBIAN", "tree/usr/lib/debug", "packages", "scratch"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "tree/DEBIAN/control").write_text(CONTROL)
    for name in ("program.debug", "shared.debug"):
        shutil.copy(built / name, tmp_path / "tree/usr/lib/debug")
    command("dpkg-deb", "-Zgzip", "--build", tmp_path / "tree", tmp_path / "packages/p.ddeb")
    environment = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    words = ["format", "--symbols", tmp_path / "packages"]
    assert_named(spanbpf(*words, input=saved, env=environment), saved)
    (tmp_path / "packages/p.ddeb").write_text("cut short")
    assert "dpkg-deb cannot unpack it" in spanbpf(*words, input=saved, env=environment).stderr
    assert not list((tmp_path / "scratch").iterdir())


def test_another_build_names_nothing_and_the_wanted_one_is_named(saved, tmp_path):
    build(tmp_path, "inlined.c", "gcc", "-g", "-O1", "-DSPANBPF_DISABLE")
    done = spanbpf("format", "--symbols", tmp_path, input=saved)
    assert done.stdout == spanbpf("format", input=saved).stdout
    assert re.search(r"no file with symbols has build id \w{40}, of \S+/server", done.stderr)
    missing = spanbpf("format", "--symbols", tmp_path / "typo", input=saved, status=1)
    assert "--symbols: cannot read" in error_of(missing)


@pytest.fixture
def debuginfod(built, tmp_path, processes):
    """It cannot be told to use loopback alone, so it and its clients have a network of their own."""
    log = tmp_path / "log"
    script = 'ip link set lo up && exec debuginfod -p 8002 -d :memory: -c 1 -v -F "$0"'
    with log.open("w") as output:
        server = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", script, built], stdout=output, stderr=output
        )
    processes.append(server)
    inside = ["nsenter", f"--net=/proc/{server.pid}/ns/net"]
    eventually(lambda: "started http server" in log.read_text())
    metrics = "import urllib.request as u; print(u.urlopen('http://127.0.0.1:8002/metrics').read().decode())"
    eventually(
        lambda: 'scanned_files_total{source="file"} 3'
        in command(*inside, "python3", "-c", metrics).stdout
    )
    return inside, lambda: log.read_text().count("GET /buildid")


def test_debuginfod_is_asked_only_when_it_is_set_and_never_by_root(saved, home, debuginfod):
    inside, requests = debuginfod
    plain = {"PATH": os.environ["PATH"], "DEBUGINFOD_CACHE_PATH": str(home.directory / "cache")}
    wanted = {**plain, "DEBUGINFOD_URLS": "http://127.0.0.1:8002"}
    assert "server+" in home.spanbpf("format", input=saved, env=plain, wrapper=inside).stdout
    as_root = command(*inside, home.loader, "format", input=saved, env=wanted)
    assert "server+" in as_root.stdout and "root does not use DEBUGINFOD_URLS" in as_root.stderr
    assert requests() == 0
    assert_named(home.spanbpf("format", input=saved, env=wanted, wrapper=inside), saved)
    assert requests() > 0
