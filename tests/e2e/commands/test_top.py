"""`spanbpf top` in a real terminal."""

import os
import re
import signal
import time

import pytest
from harness import CAUSES, WORK, checked, requests
from processes import eventually
from support import SPANBPF, command, error_of, spanbpf, summed
from timing import measured_time

# Runs top as its own PID, and says afterwards whether the terminal's settings are as before.
SCRIPT = """trap : INT; before=$(stty -g); echo normal screen
sh -c 'echo $$ > pid; exec "$@"' - "$@"; status=$?
for try in $(seq 50); do [ "$(stty -g)" = "$before" ] && break; sleep 0.1; done
[ "$(stty -g)" = "$before" ] && echo "restored, status $status"; sleep 600"""


class Screen:
    def __init__(self, directory, *words):
        self.directory = directory
        self.tmux(
            "new-session",
            "-d",
            "-x",
            100,
            "-y",
            20,
            "-c",
            directory,
            "sh",
            "-c",
            SCRIPT,
            "-",
            *words,
        )

    def tmux(self, *words):
        return command(
            "tmux", "-u", "-f", os.devnull, "-S", self.directory / "socket", *words
        ).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def text(self):
        return self.tmux("capture-pane", "-p")

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition(text := self.text()):
            assert time.monotonic() < deadline, text
            time.sleep(0.03)
        return text

    def shows(self, words):
        return self.until(lambda text: words in text)

    def shows_rows(self, *names):
        self.until(lambda text: rows(text) == list(names))


def rows(text):
    return re.findall(r"^[ +-]+([a-z]+) +\d", text, re.MULTILINE)


@pytest.fixture
def top(tmp_path):
    screens = []

    def open_top(pid, *flags):
        screens.append(Screen(tmp_path, SPANBPF, "top", "-p", pid, "-w", "100ms", *flags))
        screens[0].shows("calls/s")
        return screens[0]

    yield open_top
    for screen in screens:
        screen.tmux("kill-server")


@pytest.fixture
def busy(start):
    return start(WORK, "busy", 1).reach_checkpoint()


def test_rows_sort_fold_and_filter(top, busy):
    screen = top(busy.pid)
    screen.press("S")
    screen.shows("sort: calls/s")
    screen.shows_rows("loop", "request", "reply", "parse", "token")
    screen.press("S")
    screen.shows("sort: span")
    screen.shows_rows("loop", "request", "parse", "token", "reply")
    screen.press("Down", "Down", "Left")
    screen.shows("+ parse")
    screen.shows_rows("loop", "request", "parse", "reply")
    screen.press("/", "T", "o", "k", "q", "BSpace", "Enter")
    screen.shows_rows("loop", "request", "parse", "token")
    screen.press("Escape")
    screen.shows_rows("loop", "request", "parse", "reply")


def test_rates_and_shares_are_the_windows(top, busy):
    text = top(busy.pid).shows("token")
    figures = {
        name: line.split(name)[1].split() for line in text.splitlines() for name in rows(line)
    }
    rate = {name: float(row[0].replace(",", "")) for name, row in figures.items()}
    assert figures["loop"][0] == "0" and figures["loop"][-1] == "1"
    assert rate["reply"] == pytest.approx(2 * rate["request"], rel=0.01, abs=10)
    with measured_time():
        assert rate["reply"] > 1000
        assert figures["loop"][1] == "100.0"


def test_pause_holds_the_figures(top, busy):
    screen = top(busy.pid)
    screen.shows("token")
    screen.press("p")
    paused = screen.shows("PAUSED")
    time.sleep(0.5)
    assert screen.text() == paused
    screen.press("p")
    running = screen.until(lambda text: "PAUSED" not in text)
    screen.until(lambda text: text != running)


def test_a_resize_drops_columns_and_scrolls(top, busy):
    screen = top(busy.pid)
    screen.shows("p99")
    screen.tmux("resize-window", "-x", 40, "-y", 5)
    screen.until(
        lambda text: "p99" not in text and "net%" in text and rows(text) == ["loop", "request"]
    )
    screen.press("End")
    screen.until(lambda text: len(rows(text)) == 2 and "loop" not in text)
    screen.tmux("resize-window", "-x", 120, "-y", 30)
    screen.until(lambda text: "p99" in text and len(rows(text)) == 5)


def test_w_saves_all_since_the_start_even_after_the_target_ends(top, start, tmp_path):
    subject = start(WORK, "batches", 100).reach_checkpoint()
    screen = top(subject.pid)
    subject.step()
    time.sleep(0.3)
    screen.press("w")
    screen.shows("saved everything")
    subject.step()
    subject.process.kill()
    screen.shows("ENDED")
    screen.press("w", "q")
    screen.shows("restored, status 0")
    (saved,) = tmp_path.glob("spanbpf-*.json")
    assert summed(checked(saved.read_text())) == {"loop": 0, **requests(200, "loop>")}


def test_names_cannot_steer_the_terminal(top, start):
    subject = start(WORK, "inside_awkward_name").reach_checkpoint()
    assert "\\x1b[2J\\n漢字" in top(subject.pid).shows("漢字")


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGSEGV, signal.SIGKILL])
def test_the_terminal_is_restored_however_top_ends(top, busy, tmp_path, ending):
    screen = top(busy.pid)
    assert screen.tmux("display", "-p", "#{alternate_on}#{cursor_flag}") == "10\n"
    if isinstance(ending, str):
        screen.press(ending)
    else:
        os.kill(int((tmp_path / "pid").read_text()), ending)
    assert "normal screen" in screen.shows("restored, status")
    assert screen.tmux("display", "-p", "#{alternate_on}#{cursor_flag}") == "01\n"
    eventually(busy.is_idle)


def test_top_without_a_terminal_says_what_to_use(busy):
    assert "attach -p PID -w" in error_of(spanbpf("top", "-p", busy.pid, status=2))


def test_sched_adds_its_columns(top, start):
    subject = start(WORK, "batches", 1).reach_checkpoint()
    screen = top(subject.pid, "--sched")
    screen.until(
        lambda text: "blocked%" in text and re.search(r"loop .* 0\.0 +100\.0 +0\.0 ", text)
    )


def test_why_shows_blame_and_slow_calls_and_ends_with_findings(start, top):
    screen = top(start(CAUSES, "convoy_asleep", 100_000).pid, "--why", "--slow", "10ms")
    screen.tmux("resize-window", "-x", 170, "-y", 30)
    screen.until(lambda text: re.search(r"victim .* \d+% holder > doze in", text))
    screen.press("c")
    screen.shows("% blocked in victim, behind holder > doze in clock_nanosleep")
    screen.press("q")
    assert "1. victim: " in screen.shows("restored, status 0")


def test_sampled_rows_have_their_error_and_say_that_their_tail_is_sampled(top, busy):
    screen = top(busy.pid, "--timing", "sampled")
    assert " error" in screen.until(lambda text: re.search(r"token .* ~\d.* \d+\.\d%", text))
