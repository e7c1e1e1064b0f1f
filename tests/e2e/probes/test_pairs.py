"""--usdt, --as, --idle and --budget, on a program that has probes of its own."""

import json
import os
import platform
import re

import pytest
from harness import profile_command
from support import BUILD, by_path, error_of, losses, parse_windows, spanbpf, summed
from timing import measured_time

PROBED = BUILD / "tests" / "probed_unmarked"
REQUEST = ["--usdt", "app:start,app:done,app:fail", "--as", "{arg0:str}"]
STEP = ["--usdt", "app:step-start, app:step-done", "--as", "step"]
OLD_KERNEL = {**os.environ, "SPANBPF_NO_MULTI_UPROBES": "1"}


def run(*words, flags=(*REQUEST, *STEP), program=PROBED, **options):
    windows, _ = profile_command(program, *words, flags=flags, **options)
    return summed(windows), losses(windows)


def requests(count):
    return {"get": count, "get>step": count, "put": count}


@pytest.mark.parametrize("environment", [None, OLD_KERNEL])
def test_pairs_nest_at_every_site_and_raise_their_semaphores(environment):
    assert run("requests", 500, env=environment) == (requests(500), {})


def test_pairs_nest_with_functions_and_marked_spans():
    flags = [*REQUEST, *STEP, "--func", "f_handle", "--as", "handle({arg0:str}, {arg1:int})"]
    counts, lost = run("requests", 50, flags=flags, program=BUILD / "tests" / "probed")
    names = ["handle(get, -1)", "get", "step", "marked"]
    assert counts == {">".join(names[:depth]): 50 for depth in range(1, 5)} | {"put": 50}
    assert lost == {}


def test_a_template_has_text_numbers_variables_and_braces():
    flags = [
        "--usdt",
        "app:start,app:done",
        "--as",
        "{{{arg0:str}}} {arg1} {@current:str} {@table:hex}",
    ]
    assert run("requests", 2, flags=flags)[0] == {"{get} -1 none 0xa": 2, "{put} 7 none 0xa": 2}
    assert run("requests", 2, flags=flags[:2])[0] == {"app:start": 4}


def test_another_process_of_the_same_file_is_left_alone_and_a_detach_lowers_the_semaphore(
    start, attach
):
    subject, other = (start(PROBED, "in_steps", 20).reach_checkpoint() for _ in range(2))

    def semaphore_of(program):
        program.go()
        value = int(program.read())
        program.reach_checkpoint()
        return value

    loader = attach(subject.pid, *REQUEST, *STEP, "--follow-forks")
    assert semaphore_of(subject) > 0 == semaphore_of(other)
    assert summed(loader.stop()) == requests(20) and semaphore_of(subject) == 0


def test_an_attach_in_the_middle_of_a_pair_is_a_counted_loss(start, attach):
    subject = start(PROBED, "in_the_middle", 3).reach_checkpoint()
    loader = attach(subject.pid, *REQUEST, *STEP)
    subject.go()
    windows = loader.wait()
    assert (summed(windows), losses(windows)) == (requests(3), {"unopened": 1})


def test_a_call_that_misses_its_end_adopts_no_later_one():
    assert run("errors", 25) == ({"get": 101, "get>step": 25}, {"unbalanced": 75})


def test_pairs_that_cross_are_a_counted_loss():
    assert run("crossed", 9) == ({"get": 9, "get>step": 9}, {"unbalanced": 9})


def test_recursion_nests_even_where_the_stack_does_not_grow():
    assert run("recurse", 3) == ({"get": 1, "get>get": 1, "get>get>get": 1}, {})
    assert run("interpret", 50) == ({"get": 51, "get>get": 49}, {"unbalanced": 1})


def test_calls_beyond_the_deepest_path_end_no_outer_one():
    counts, lost = run("recurse", 600)
    assert set(counts.values()) == {1} and len(counts) == 512 and lost == {"depth": 89}


def test_a_flood_of_names_is_capped():
    counts, lost = run("flood", 10_000, flags=["--usdt", "app:start,app:done", "--as", "{arg1}"])
    assert len(counts) == 4097 and counts["[other]"] == 10_000 - 4096 == lost["names"]


def test_a_string_is_read_from_pages_that_are_not_in_memory():
    assert run("absent", flags=REQUEST) == ({"far away": 1, "[unreadable]": 1}, {"unreadable": 1})


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the operands are x86's")
def test_every_form_of_operand_is_read_or_reported():
    flags = ["--usdt", "app:odd,app:done", "--as", "{arg0}"]
    windows, done = profile_command(PROBED, "operands", flags=flags)
    values = (0x1234, 0x34, 0x12, -5, 0x100, 10, -20, 40, 256 - 20, 30, -1)
    assert summed(windows) == dict.fromkeys(map(str, values), 1) | {"[unreadable]": 2}
    assert losses(windows) == {"unreadable": 2}
    assert "%fs:16 is of a form" in done.stderr and "the variable nowhere" in done.stderr


STATEMENTS = {
    "SELECT a1 FROM t2 WHERE id = 42;": "SELECT a1 FROM t2 WHERE id = ?",
    "  UPDATE t\vSET b = b + -17, c=c-1,  d = -.5e-3 ;": "UPDATE t SET b = b + ?, c=c-?, d = ?",
    "select 'it''s secret', E'se\\'cret', x'1F', 0x1F, $1": "select ?, ?, ?, ?, ?",
    "do $a$ secret $b$ secret $a$ || $$secret$$ end": "do ? || ? end",
    'select /* a /* secret */ secret */ "col 1" -- secret\vfrom t$1': 'select "col 1" from t$1',
    "insert into t values ('secret\\' secret', 1)": "insert into t values (?",
    "select '" + 3000 * "secret": "select ?",
    "select date'secret', 'caf\u00e9', na\u00efve1": "select date?, ?, na\u00efve1",
    "-- secret": "[empty]",
    "select " + 100 * "abc, " + "'secret'": ("select " + 100 * "abc, ")[:255],
}


def test_a_statement_loses_its_literals_and_comments():
    flags = ["--usdt", "app:start,app:done", "--as", "{arg0:sql}"]
    text = "".join(statement[:8000] + "\n" for statement in STATEMENTS)
    counts, lost = run("lines", flags=flags, input=text)
    assert counts == dict.fromkeys(STATEMENTS.values(), 1) and lost == {"longNames": 1}


@pytest.mark.native  # the kernel of the guest is too old to let a child inherit probes
@pytest.mark.parametrize("scenario", ["forks", "thread_forks"])
def test_every_short_child_is_counted_from_its_first_call(start, attach, scenario):
    subject = start(PROBED, scenario, 200).reach_checkpoint()
    loader = attach(subject.pid, *REQUEST, *STEP, "--follow-forks")
    subject.go()
    windows = loader.wait()
    assert (summed(windows), losses(windows)) == (requests(200), {})


@pytest.mark.native  # the kernel of the guest is too old to let a child inherit probes
def test_a_child_that_gets_its_own_probes_is_counted_once_and_so_is_its_child(start, attach):
    subject = start(PROBED, "lineage", 300).reach_checkpoint()
    loader = attach(subject.pid, *REQUEST, *STEP, "--follow-forks")
    subject.go()
    windows = loader.wait()
    assert (summed(windows), losses(windows)) == (requests(301), {})


@pytest.mark.parametrize("why", ["--why", "--why=light"])
def test_functions_and_pairs_get_slow_calls_and_findings(why):
    flags = [*REQUEST, "--func", "f_serve", "--func", "f_lock", why]
    (window,), done = profile_command(PROBED, "convoy", 1500, flags=flags)
    assert summed([window])["f_serve>f_lock"] == 1500
    # On a busy machine, a wait for a CPU may rightly come first.
    words = r"\d\. f_serve: .* blocked in f_serve > f_lock, behind vacuum in clock_nanosleep \(PID"
    with measured_time():
        assert re.search(words, done.stderr), done.stderr


def test_slow_records_the_calls_of_a_pair_with_the_calls_inside():
    flags = [*REQUEST, "--func", "libc:usleep", "--slow", "vacuum=5ms"]
    (window,), _ = profile_command(PROBED, "convoy", 500, flags=flags)
    assert len(window["slowCalls"]) == by_path(window)["vacuum"]["count"] > 0
    for call in window["slowCalls"]:
        assert call["path"] == ["vacuum"] and call["durationNanos"] >= 6e6
        assert {"path": ["vacuum", "usleep"], "kind": "span"}.items() <= next(
            step for step in call["steps"] if step["kind"] == "span"
        ).items()


def test_idle_makes_a_wait_of_a_function_or_a_marked_span():
    counts, _ = run("convoy", 100, flags=["--func", "f_[sl]*", "--idle", "*lock"])
    assert counts == {"f_serve": 100, "f_serve>f_lock [wait]": 100}
    counts, _ = run("requests", 3, flags=["--idle", "mark*"], program=BUILD / "tests" / "probed")
    assert counts == {"marked [wait]": 3}


def test_the_cost_is_said_and_a_budget_takes_out_only_the_busy_pair():
    _, done = profile_command(PROBED, "hot", 40, flags=[*REQUEST, *STEP])
    assert re.search(r"slowed the program by about \d+%: [\d,]+ hits a second", done.stderr)
    flags = [*REQUEST, *STEP, "--budget", "10%", "-w", "500ms"]
    windows, done = profile_command(PROBED, "hot", 200, flags=flags)
    assert "over the budget of 10%, so app:step-start was taken out" in done.stderr
    assert losses(windows)["budget"] == 1
    last = by_path(windows[-1])
    assert set(last) == {"get"} and last["get"]["count"] > 0


def test_list_shows_probes_with_their_arguments():
    assert re.search(
        r"^app:start  \(uint64 arg0, int32 arg1\)  \d+ sites$", spanbpf("list", PROBED).stdout, re.M
    )
    listed = parse_windows(spanbpf("list", "-f", "json", BUILD / "tests" / "probed").stdout)
    assert listed[0]["name"] == "marked"
    assert {each["name"]: each["sites"] for each in listed[1:]}["app:fail"] == 1


@pytest.mark.parametrize(
    "flags, status, words",
    [
        (["--usdt", "app:start"], 2, "has no end"),
        (["--usdt", "start,done"], 2, "'start' is no probe"),
        (["--as", "x"], 2, "nothing to name"),
        (["--usdt", "app:start,app:done", "--as", "{arg0:text}"], 2, "is no field"),
        (["--func", "main", "--as", "{arg6}"], 2, "may be on the stack"),
        (["--usdt", "app:start,app:done", "--no-bpf"], 2, "--usdt needs BPF"),
        (["--usdt", "app:start,app:dnoe"], 1, "did you mean 'app:done'"),
        (["--usdt", "app:start,app:done", "--as", "{arg2}"], 1, "app:start has no arg2"),
        (["--preset", "postgres"], 2, "choose postgresql, python or redis"),
        (["--preset", "postgresql"], 1, "none of the preset's probes"),
    ],
)
def test_a_mistake_is_named(start, flags, status, words):
    subject = start(PROBED, "in_steps", 1).reach_checkpoint()
    assert words in error_of(spanbpf("attach", "-p", subject.pid, *flags, status=status))


PRESET = """version: 1
spans:
  - usdt: app:start, app:done
    as: "{arg0:str}"
  - usdt: app:gone, app:done
"""


@pytest.mark.parametrize(
    "encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_preset_is_a_file_whose_missing_probes_are_only_reported(tmp_path, encoding, newline):
    (tmp_path / "app.yaml").write_bytes(PRESET.replace("\n", newline).encode(encoding))
    windows, done = profile_command(
        PROBED, "requests", 4, flags=["--preset", tmp_path / "app.yaml"]
    )
    assert summed(windows) == {"get": 4, "put": 4} and "such as app:gone" in done.stderr


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("version: 1", "version: 2", "line 1: version: this spanbpf reads version 1"),
        ("spans:", "span:", "line 2: span: a preset has no such key"),
        ("    as:", "    name:", "line 4: name: a span has no such key"),
        ('"{arg0:str}"', "{arg0: str}", "line 4: as: it takes one text"),
        ("app:gone, app:done", "app:gone", "line 5: usdt: 'app:gone' has no end"),
        ("app:gone, ", "app:gone,\u00a0", "a no-break space"),
        ("  - usdt: app:gone", "\t- usdt: app:gone", "line 5: "),
        (PRESET, "", "has no spans"),
    ],
)
def test_a_fault_in_a_preset_is_named_with_its_line(tmp_path, old, new, words):
    (tmp_path / "app.yaml").write_text(PRESET.replace(old, new))
    assert words in error_of(spanbpf("run", "--preset", tmp_path / "app.yaml", "true", status=2))


@pytest.mark.native  # its child must inherit probes too
def test_the_agent_takes_pairs_functions_and_presets(start, agent, tmp_path):
    (tmp_path / "app.yaml").write_text(PRESET)
    subject = start(PROBED, "forks_and_stays", 30).reach_checkpoint()
    flags = ["--preset", tmp_path / "app.yaml", *STEP, "--func", "f_handle", "--as", "handle"]
    running = agent("-p", subject.pid, *flags).has(subject.pid)
    subject.step()
    counts = {"handle": 30, "handle>get": 30, "handle>get>step": 30, "put": 30}
    assert summed(running.settle()) == counts
    (tmp_path / "agent.yaml").write_text(
        json.dumps({"targets": [{"pid": 1}], "collect": {"spans": [{"usdt": "a"}]}})
    )
    assert "'a' has no end" in error_of(
        spanbpf("agent", "--check", "-c", tmp_path / "agent.yaml", status=1)
    )
