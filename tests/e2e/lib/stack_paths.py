"""What the tests of --stacks share: their programs, and sums over the frames of a profile."""

import re

from harness import SOURCES
from support import ROOT, command, summed

STACKS = ["--stacks", "997"]
# For where times are checked: an emulator drops the ticks of a faster timer, perf's too.
SLOWLY = ["--stacks", "199"]
PROGRAMS = SOURCES / "stacks"


def build(directory, source, compiler="gcc", *flags):
    """Compiles and links in one step, in that directory."""
    words = ["-O2", "-D_GNU_SOURCE", f"-I{ROOT}/include", PROGRAMS / source, *flags]
    command(compiler, *words, "-pthread", "-o", "program", cwd=directory)
    return directory / "program"


def line_of(source, mark):
    """The number of the line that ends in that comment."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"/* {mark} */"))
    return number


def stacks(windows, field="totalNanos"):
    return {path.replace(" [frame]", ""): value for path, value in summed(windows, field).items()}


def under(windows, ending, field="totalNanos"):
    """The sum over the paths that end so."""
    return sum(
        value
        for path, value in stacks(windows, field).items()
        if re.search(f"(^|>){ending}$", path)
    )


def frames(window, name):
    return [span for span in window["spans"] if span["name"] == name]


def lines_of(spans, role="lines", amount="runningNanos"):
    """Maps each line's number to its amount."""
    sums = {}
    for line in (line for span in spans for line in span.get(role, []) if amount in line):
        sums[line["line"]] = sums.get(line["line"], 0) + line[amount]
    return sums
