"""Small saved profiles whose figures can be worked out by hand."""

import json

from support import parse_windows, spanbpf

START = 1_798_182_000 * 10**9
HOSTILE_NAMES = [
    "a;b",
    "tab\there",
    "two\nlines\r",
    '"quoted\\',
    "</script><script>window.ran=1</script>",
    '<img src=x onerror="window.ran=1">]]>&amp;<!--',
    "\x1b[2J\x07\x9b",
    "=1+1",
    "@SUM(A1)",
    "worker 3",
    "(7) fn=x",
    "%s%n",
    "\uffff\u2028🔥漢字",
]


def window(paths, index=0, pid=42, **fields):
    """`paths` maps "a>b" to (count, exclusive nanoseconds[, more fields]); parents come first."""
    ids, spans = {(): 0}, []
    for path, (count, exclusive, *more) in paths.items():
        names = tuple(path.split(">")) if isinstance(path, str) else path
        ids[names] = len(ids)
        span = {"id": ids[names], "name": names[-1], "parentId": ids[names[:-1]], "count": count}
        spans.append({**span, "exclusiveNanos": exclusive, "netNanos": 0, **dict(*more)})
    for span in reversed(spans):
        span["netNanos"] += span["exclusiveNanos"]
        span.setdefault("totalNanos", span["netNanos"])
        if span["parentId"]:
            spans[span["parentId"] - 1]["netNanos"] += span["netNanos"]
    return {
        "version": 1,
        "pid": pid,
        "command": "server",
        "window": {
            "index": index,
            "startUnixNanos": START + index * 10**9,
            "durationNanos": 10**9,
        },
        "losses": {},
        **fields,
        "spans": spans,
    }


def lines(*windows):
    return "".join(json.dumps(each) + "\n" for each in windows)


def convert(text, *flags):
    return spanbpf("format", *flags, input=text).stdout


def merged(text, *flags):
    (result,) = parse_windows(convert(text, *flags))
    return result


SERVER = {
    "request": (100, 1_000_000),
    "request>parse": (100, 2_000_000),
    "request>db.query": (300, 6_000_000),
    "request>db.query>read": (25, 1_000_000),
    "compact": (2, 10_000_000),
    "compact>read": (50, 5_000_000),
    "unused": (0, 0),
}
SERVER_TEXT = lines(window(SERVER))
SERVER_FOLDED = (
    "compact 10000000\ncompact;read 5000000\nrequest 1000000\nrequest;db.query 6000000\n"
    "request;db.query;read 1000000\nrequest;parse 2000000\n"
)
HOSTILE_TEXT = lines(
    window({(name,): (1, 1000) for name in HOSTILE_NAMES}, command="</title>\x1b[2J&\n")
)
