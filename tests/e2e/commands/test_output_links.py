"""Root never writes through another user's symbolic link, in any part of an output's path."""

import os
import pwd
import stat
import subprocess

import pytest
from support import DATA, PATIENCE, SPANBPF, command, error_of, spanbpf

STRANGER = pwd.getpwnam("nobody")
INVOKER = pwd.getpwnam("daemon")
UNDER_SUDO = {**os.environ, "SUDO_UID": str(INVOKER.pw_uid), "SUDO_GID": str(INVOKER.pw_gid)}
SAVED = DATA / "version1.json"
CONVERT = ["format", "-i", SAVED, "-f", "folded"]


def link(path, target, owner=None):
    path.symlink_to(target)
    if owner:
        os.lchown(path, owner.pw_uid, owner.pw_gid)
    return path


def contents(directory):
    return {path: path.is_file() and path.read_text() for path in directory.rglob("*")}


@pytest.fixture(scope="module")
def converted():
    return spanbpf(*CONVERT).stdout


@pytest.fixture
def guarded(tmp_path):
    """A directory that `planted`, a stranger's link, points to. It must not change."""
    directory = tmp_path / "guarded"
    (directory / "inner").mkdir(parents=True)
    (directory / "old").write_text("precious")
    link(tmp_path / "planted", directory, STRANGER)
    before = contents(directory)
    yield directory
    assert contents(directory) == before


@pytest.mark.parametrize(
    "name",
    [
        "planted/new",
        "planted/old",
        "planted/inner/new",
        "planted/../new",
        "./plain/..//planted/./new",
        "{top}/planted/new",
        "/proc/self/cwd/planted/new",
        "own_to_planted/new",
        "own_to_inner/new",
        "own_to_file",
        "plain/own_to_own/new",
    ],
)
@pytest.mark.parametrize("environment", [None, UNDER_SUDO], ids=["root", "sudo"])
def test_a_strangers_link_is_refused_in_any_part(tmp_path, guarded, name, environment):
    (tmp_path / "plain").mkdir()
    link(tmp_path / "own_to_planted", "planted")
    link(tmp_path / "own_to_inner", tmp_path / "planted" / "inner")
    link(tmp_path / "own_to_file", "planted/old")
    link(tmp_path / "plain" / "own_to_own", "../own_to_planted/")
    name = name.format(top=tmp_path)
    message = error_of(spanbpf(*CONVERT, "-o", name, status=1, cwd=tmp_path, env=environment))
    assert f"planted is a link that another user made ({STRANGER.pw_name}); remove it" in message
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "words",
    [
        ["attach", "-p", os.getpid()],
        ["run", "true"],
        ["diff", SAVED, SAVED],
        ["list", SPANBPF],
        ["calibrate"],
    ],
    ids=lambda words: words[0],
)
def test_each_command_refuses_it(tmp_path, guarded, words):
    done = spanbpf(words[0], "-o", tmp_path / "planted" / "new", *words[1:], status=1)
    assert "another user" in error_of(done)


def test_the_links_of_a_strangers_process_are_refused(guarded):
    def become_stranger():
        os.setresuid(*[STRANGER.pw_uid] * 3)

    options = {"cwd": guarded, "preexec_fn": become_stranger, "stdin": subprocess.PIPE}
    with subprocess.Popen(["cat"], **options) as process:
        for name in ("cwd/new", "fd/0", f"root{guarded}/new"):
            done = spanbpf(*CONVERT, "-o", f"/proc/{process.pid}/{name}", status=1)
            assert "another user" in error_of(done)


def test_the_links_of_root_and_of_the_sudo_user_are_followed(tmp_path, converted):
    (tmp_path / "real").mkdir()
    link(tmp_path / "roots", "real")
    link(tmp_path / "invokers", "roots", INVOKER)
    last = link(tmp_path / "real" / "last", "../invokers/new", INVOKER)
    output = tmp_path / "invokers" / "last"
    assert "another user" in error_of(spanbpf(*CONVERT, "-o", output, status=1))
    spanbpf(*CONVERT, "-o", output, env=UNDER_SUDO)
    written = tmp_path / "real" / "new"
    assert written.read_text() == converted and written.stat().st_uid == INVOKER.pw_uid
    assert last.is_symlink() and sorted(last.parent.iterdir()) == [last, written]


@pytest.mark.parametrize(
    "redirection",
    [
        "-o /dev/stdout >>log",
        "-o /dev/fd/7 7>>log",
        "-o /proc/self/fd/7 7>>log",
        "-o >(cat >>log); wait $!",
    ],
)
def test_a_name_for_an_open_file_adds_to_that_file(tmp_path, converted, redirection):
    (tmp_path / "log").write_text("earlier\n")
    command("bash", "-c", f'"$@" {redirection}', "bash", SPANBPF, *CONVERT, cwd=tmp_path)
    assert (tmp_path / "log").read_text() == "earlier\n" + converted


@pytest.mark.parametrize(
    "name, cause",
    [
        ("circle/new", "lead nowhere"),
        ("dangling/new", "does not exist"),
        ("missing/", "does not exist"),
        ("file/new", "Not a directory"),
        ("file/", "Not a directory"),
        ("./", "Is a directory"),
        ("x" * 256, "too long"),
    ],
    ids=lambda text: text[:16],
)
def test_a_path_that_leads_to_no_file_says_why(tmp_path, name, cause):
    link(tmp_path / "circle", "circle")
    link(tmp_path / "dangling", "missing")
    (tmp_path / "file").touch()
    assert cause in error_of(spanbpf(*CONVERT, "-o", name, status=1, cwd=tmp_path))


def convert_after(change, tmp_path, output):
    """Calls `change` between the check of the output and the write. Returns status and messages.

    The command checks its output before it opens its input, which is a pipe here.
    """
    pipe = tmp_path / "input"
    os.mkfifo(pipe)
    words = [SPANBPF, "format", "-i", pipe, "-f", "folded", "-o", output]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        with pipe.open("w") as writer:
            change()
            writer.write(SAVED.read_text())
        messages = process.communicate(timeout=PATIENCE)[1]
    return process.returncode, messages


def test_a_directory_swapped_for_a_link_after_the_check_loses_nothing(tmp_path, guarded, converted):
    def swap():
        (tmp_path / "out").rename(tmp_path / "moved")
        (tmp_path / "planted").rename(tmp_path / "out")

    (tmp_path / "out").mkdir()
    status, messages = convert_after(swap, tmp_path, tmp_path / "out" / "old")
    assert status == 0 and "warning" in messages and "another user" in messages
    assert (tmp_path / "moved" / "old").read_text() == converted


def test_a_link_that_takes_the_files_name_after_the_check_is_replaced(tmp_path, guarded, converted):
    output = tmp_path / "new"
    status, _ = convert_after(lambda: link(output, guarded / "old", STRANGER), tmp_path, output)
    assert status == 0 and stat.S_ISREG(output.lstat().st_mode) and output.read_text() == converted


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_a_pipe_swapped_for_a_link_after_the_check_is_not_written(tmp_path, guarded, make_link):
    def swap():
        output.unlink()
        make_link(guarded / "old", output)

    output = tmp_path / "pipe"
    os.mkfifo(output)
    status, messages = convert_after(swap, tmp_path, output)
    assert status == 1 and f"cannot write {output}" in messages


def test_a_directory_made_afresh_after_the_check_gets_the_file(tmp_path, converted):
    def remake():
        (tmp_path / "out").rmdir()
        (tmp_path / "out").mkdir()

    (tmp_path / "out").mkdir()
    assert convert_after(remake, tmp_path, tmp_path / "out" / "new") == (0, "")
    assert (tmp_path / "out" / "new").read_text() == converted


@pytest.mark.parametrize(
    "settings",
    [
        {"dumps": "planted"},
        {"dumps": "planted/inner/dumps"},
        {"state_directory": "planted", "dumps": {}},
        {"state_directory": "planted/state", "push": "http://127.0.0.1:1"},
    ],
)
def test_the_agent_makes_no_directory_through_a_strangers_link(guarded, agent, service, settings):
    running = agent("-p", service().pid, **settings)
    assert running.process.wait(PATIENCE) == 1 and "another user" in running.messages


def test_a_dump_directory_that_becomes_a_link_costs_the_dump(tmp_path, guarded, agent, service):
    process = service()
    running = agent("-p", process.pid, dumps="public/dumps").has(process.pid)
    (tmp_path / "public").rename(tmp_path / "moved")
    link(tmp_path / "public", guarded, STRANGER)
    process.process.kill()
    assert "another user" in running.says("a dump of .* is lost: (.*)")
