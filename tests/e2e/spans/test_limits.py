"""What the runtime cannot keep apart, it counts; and it never harms the program."""

import resource

import pytest
from harness import AWKWARD, WORK, profile_command, requests
from support import by_path, losses, summed

BOTH_MODES = pytest.mark.parametrize("flags", [[], ["--every-event"]])


def test_names_are_kept_as_text():
    windows, _ = profile_command(WORK, "names")
    assert summed(windows) == {
        "same": 2,
        'a;b\t"c"\n\033[31m</script>': 1,
        "caf\\xe9": 1,
        "": 1,
        "(null)": 1,
        "é" * 127: 1,
    }
    assert summed(windows, "kernelCount") == summed(windows)
    assert losses(windows) == {"longNames": 1}


@BOTH_MODES
def test_nesting_repairs_itself_after_longjmp(start, attach, flags):
    subject = start(AWKWARD, "jumps", 1000).reach_checkpoint()
    loader = attach(subject.pid, *flags)
    subject.step()
    windows = loader.stop()
    calls, lost = summed(windows), losses(windows)
    assert set(calls) == {"loop", "loop>attempt", "loop>attempt>fail", "loop>recover"}
    assert calls["loop>recover"] == 1000
    # The last jump before the attach may still have been on the stack.
    assert calls["loop>attempt"] == calls["loop>attempt>fail"] in (1000, 1001)
    assert lost == {"unbalanced": 2 * calls["loop>attempt"]}


@BOTH_MODES
def test_a_leave_out_of_order_ends_only_its_own_span_and_those_inside(flags):
    windows, _ = profile_command(AWKWARD, "out_of_order", 100, flags=flags)
    paths = ["first", "first>second", "third", "third>fourth", "third>fourth>fifth"]
    assert summed(windows) == summed(windows, "kernelCount") == dict.fromkeys(paths, 100)
    assert losses(windows) == {"unbalanced": 100}


@BOTH_MODES
def test_recursion_past_the_depth_limit_goes_to_other(flags):
    windows, _ = profile_command(AWKWARD, "deep", 20_000, flags=flags)
    calls = summed(windows)
    assert calls["descend>" * 511 + "[other]"] == calls["after"] == 1
    assert len(calls) == 513 and summed(windows, "kernelCount") == calls
    assert losses(windows) == {"depth": 20_000 - 511}


def test_a_flood_of_names_goes_to_other_and_spares_static_ones():
    windows, _ = profile_command(AWKWARD, "many_names", 20_000)
    calls = summed(windows)
    assert calls["users>[other]"] == 20_000 - 16_384 and calls["users>static name"] == 1
    assert losses(windows) == {"names": 20_000 - 16_384}


def test_every_call_past_the_limit_on_paths_is_a_counted_loss():
    def small_address_space():
        resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))

    (window,), _ = profile_command(AWKWARD, "many_paths", 15, preexec_fn=small_address_space)
    named = sum(span["count"] for span in window["spans"] if span["name"] != "[other]")
    assert list(window["losses"]) == ["paths"]
    assert named + window["losses"]["paths"] == 2**16 - 2
    assert by_path(window)["[other]"]["totalNanos"] > 0


def test_each_span_in_a_signal_handler_is_counted_or_a_counted_loss():
    windows, done = profile_command(AWKWARD, "signals", 5_000_000)
    calls, lost = summed(windows), losses(windows)
    in_handlers = sum(calls.pop(path) for path in list(calls) if path.endswith("handler"))
    assert calls == {"outer": 5_000_000, "outer>inner": 5_000_000}
    assert in_handlers + lost.pop("interrupted") == int(done.stdout) > 100
    assert lost == {}


def test_errno_is_left_alone():
    windows, _ = profile_command(AWKWARD, "keeps_errno", 2000)
    assert len(summed(windows)) == 2000


def test_a_small_limit_on_file_size_does_not_stop_spans(start, attach):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    subject = start(WORK, "batches", 10, preexec_fn=small_files).reach_checkpoint()
    loader = attach(subject.pid)
    subject.step()
    assert summed(loader.stop()) == {"loop": 0, **requests(10, "loop>")}
