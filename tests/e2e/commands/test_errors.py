"""Each error is one line with its remedy, comes before any collecting, and destroys nothing."""

import os
import pwd
import re

import pytest
from harness import NOTICE, WORK
from support import SPANBPF, command, error_of, spanbpf

NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
WITHOUT_BTF = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-"]


@pytest.fixture
def precious(public):
    """An existing output file, in a directory that anyone can write, which must survive."""
    directory = public / "out"
    directory.mkdir()
    directory.chmod(0o777)
    file = directory / "profile.json"
    file.write_text("precious")
    file.chmod(0o666)
    yield file
    assert file.read_text() == "precious" and list(directory.iterdir()) == [file]


@pytest.fixture
def subject(start):
    return start(WORK, "busy", 1).reach_checkpoint()


def test_no_such_pid(precious):
    message = error_of(spanbpf("attach", "-p", 2**22 + 1, "-o", precious, status=1))
    assert "no process has PID 4194305" in message and "pgrep" in message


def test_a_thread_is_pointed_to_its_process(subject, precious):
    thread = max(set(os.listdir(f"/proc/{subject.pid}/task")) - {str(subject.pid)})
    message = error_of(spanbpf("attach", "-p", thread, "-o", precious, status=1))
    assert f"-p {subject.pid}" in message


def test_no_permission(subject, public, precious):
    for words in (["attach", "-p", subject.pid], ["run", "--func", "main", "echo"]):
        done = command(
            public / "spanbpf", words[0], "-o", precious, *words[1:], status=1, **AS_NOBODY
        )
        assert "no permission" in error_of(done) and "sudo" in done.stderr


def test_no_spans(start, precious):
    plain = start("sleep", "60")
    for words in (["attach", "-p", plain.pid], ["list", "-p", plain.pid], ["list", "/bin/sh"]):
        message = error_of(spanbpf(*words, "-o", precious, status=1))
        assert "has no spans" in message and "SPANBPF_SPAN" in message


def test_no_btf(subject, precious):
    words = [*WITHOUT_BTF, SPANBPF, "attach", "-p", subject.pid, "-d", "50ms"]
    assert re.search(f"{NOTICE}.*no BTF", command(*words).stderr)
    done = command(*words, "--every-event", "-o", precious, status=1)
    assert "no BTF" in error_of(done) and "CONFIG_DEBUG_INFO_BTF" in done.stderr


@pytest.mark.parametrize("name", ["missing/profile.json", ".", "/proc/profile.json"])
def test_an_unwritable_output_stops_the_command_from_starting(subject, tmp_path, name):
    for words in (["attach", "-p", subject.pid], ["run", "touch", "started"]):
        message = error_of(spanbpf(words[0], "-o", name, *words[1:], status=1, cwd=tmp_path))
        assert f"cannot write {name}: " in message and "; " in message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "text", ["", "ten", "-1", "0", "5x", "1,5s", "1.2.3", "nan", "1e9", "9999999d"]
)
@pytest.mark.parametrize("option", ["-d", "-w"])
def test_a_malformed_duration(precious, option, text):
    message = error_of(spanbpf("attach", "-p", 2**22 + 1, "-o", precious, option, text, status=2))
    assert f"'{text}'" in message and "; " in message


def test_a_link_that_another_user_planted_is_not_followed(precious, public):
    link = public / "planted.json"
    link.symlink_to(precious)
    os.lchown(link, NOBODY.pw_uid, NOBODY.pw_gid)
    assert "another user" in error_of(spanbpf("run", "-o", link, "true", status=1))


def test_a_full_disk_is_an_error_and_the_target_goes_on(subject):
    done = spanbpf("attach", "-p", subject.pid, "-w", "10ms", "-o", "/dev/full", status=1)
    assert "No space left" in done.stderr.splitlines()[-1]
    assert subject.probes() == set() and subject.process.poll() is None


def test_a_reader_that_leaves_ends_the_attach(subject):
    script = 'set -o pipefail; "$0" attach -p "$1" -w 10ms | head -n 1'
    assert command("bash", "-c", script, SPANBPF, subject.pid).stdout.count("\n") == 1
    assert subject.probes() == set()


def test_doctor_passes_here_and_names_what_is_missing_elsewhere(public):
    findings = spanbpf("doctor").stdout
    assert "counted every hit" in findings and "ok       options" in findings
    assert "limited  BTF" in command(*WITHOUT_BTF, SPANBPF, "doctor").stdout
    assert "limited  rights" in command(public / "spanbpf", "doctor", **AS_NOBODY).stdout


def test_calibrate_measures_what_it_can_without_root(public):
    assert "trap into BPF" in spanbpf("calibrate").stdout
    done = command(public / "spanbpf", "calibrate", "-f", "json", **AS_NOBODY)
    assert "narrowNanos" in done.stdout and "trapNanos" not in done.stdout and "sudo" in done.stderr
