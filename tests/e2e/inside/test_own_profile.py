"""spanbpf/self.h and SPANBPF_OUTPUT."""

import os
import re

import agents
import pytest
from harness import checked, profile_command
from support import BUILD, by_path, command, losses, spanbpf, summed
from timing import measured_time
from users import AS_NOBODY

PROGRAM = BUILD / "tests" / "own_profile"


def requests(count, under=""):
    return {f"{under}request": count, f"{under}request>reply": count}


def profiles(text):
    return [checked(line) for line in text.splitlines()]


def with_output(name, **more):
    return {**os.environ, "SPANBPF_OUTPUT": str(name), **more}


def test_a_program_starts_reads_and_stops_its_profile_with_no_rights(home):
    words = [BUILD / "tests" / "without_bpf", *AS_NOBODY, home.copy(PROGRAM), "phases", 100]
    read = profiles(command(*words).stdout)
    assert [summed(each) for each in read] == [
        {"loop": 0, **requests(count, "loop>")} for count in (100, 200, 300)
    ]
    assert not any(losses(each) for each in read)


def test_it_needs_only_libc_and_libm_and_adds_no_names_but_its_own():
    needed = re.findall(r"NEEDED +(\S+)", command("objdump", "-p", PROGRAM).stdout)
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc.so.6", "libm.so.6"}
    names = command("nm", "-gj", "--defined-only", BUILD / "libspanbpf_self.a").stdout.split()
    assert names and all(re.match(r"spanbpf_|__cyg_profile_|_\.stapsdt", name) for name in names)


def test_any_thread_reads_while_others_run():
    *meanwhile, last = profiles(command(PROGRAM, "racing", 200_000).stdout)
    assert summed(last) == requests(800_000) and losses(last) == {}
    assert meanwhile and all(summed(each).get("request", 0) <= 800_000 for each in meanwhile)


def test_threads_that_have_exited_stay_in_it():
    (profile,) = profiles(command(PROGRAM, "short_threads", 5000).stdout)
    assert summed(profile) == requests(5000) and losses(profile) == {}


def test_it_and_a_loader_each_count_their_own_time(start, attach):
    subject = start(PROGRAM, "beside_loader", 100).reach_checkpoint()
    subject.step()
    first = attach(subject.pid)
    subject.step()
    assert summed(first.stop()) == requests(100)
    second = attach(subject.pid)
    subject.step()
    subject.go()
    assert summed(second.wait()) == requests(200)
    assert summed(checked(subject.read())) == requests(300)


def test_a_child_has_a_profile_of_its_own():
    child, parent = profiles(command(PROGRAM, "with_child", 10).stdout)
    assert (summed(child), summed(parent)) == (requests(20), requests(10))


def test_the_file_at_exit_has_the_loaders_figures(tmp_path):
    windows, _ = profile_command(PROGRAM, "wanders", 1000, env=with_output("%p.json"), cwd=tmp_path)
    (own,) = checked((tmp_path / f"{windows[0]['pid']}.json").read_text())
    assert summed([own]) == summed(windows) == {**requests(1000), "sleep": 1}
    assert by_path(own)["request"]["netNanos"] < by_path(own)["request"]["totalNanos"]
    for field in ("totalNanos", "netNanos"):
        with measured_time():
            assert summed([own], field)["sleep"] == pytest.approx(
                summed(windows, field)["sleep"], rel=0.002
            )


def test_the_programs_locale_does_not_reach_the_json(tmp_path):
    command("localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma")
    environment = with_output(tmp_path / "out", LOCPATH=str(tmp_path), LC_ALL="comma")
    assert command(PROGRAM, "wanders", 5, env=environment).stdout == "0,5\n"
    assert summed(checked((tmp_path / "out").read_text()))["request"] == 5


def test_a_file_that_cannot_be_written_is_named_and_the_status_is_kept():
    done = command(PROGRAM, "wanders", 1, env=with_output("/dev/full"))
    assert re.fullmatch("spanbpf: SPANBPF_OUTPUT: .*/dev/full.*space.*\n", done.stderr)


def test_a_set_user_id_program_ignores_it(home):
    program, output = home.copy(PROGRAM), home.directory / "out"
    command(*AS_NOBODY, program, "wanders", 1, env=with_output(output))
    output.unlink()
    os.chmod(program, 0o4755)
    command(*AS_NOBODY, program, "wanders", 1, env=with_output(output))
    assert not output.exists()


def test_the_example_serves_its_tree(start):
    url = "http://" + start(BUILD / "examples" / "status_route").read().split()[-1]
    for _ in range(3):
        agents.get(url + "/work")
    text = agents.get(url + "/status")[1].decode()
    assert summed(checked(text))["request>work>query"] == 3
    assert "request;work;query " in spanbpf("format", "-f", "folded", input=text).stdout
