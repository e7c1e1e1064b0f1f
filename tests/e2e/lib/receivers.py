"""Servers that the agent sends to: a webhook, and a stand-in for Pyroscope with its limits."""

import functools
import gzip
import http.server
import json
import re
import ssl
import tempfile
import threading
import time
import urllib.parse

from google.protobuf import descriptor_pb2, message, message_factory
from support import ROOT, command


class Receiver:
    """Keeps what it is sent. `script` holds the statuses of its next answers, or seconds to stall."""

    def __init__(self, tls=None, port=0):
        self.requests, self.script, self.usual, self.tls, self.port = [], [], None, tls, port
        self.start()

    def start(self):
        receiver = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                self.body = self.rfile.read(int(self.headers["Content-Length"]))
                self.time = time.monotonic()
                receiver.requests.append(self)
                step = receiver.script.pop(0) if receiver.script else receiver.usual
                if isinstance(step, float):
                    time.sleep(step)
                    return
                status, text, *more = (
                    step
                    if isinstance(step, tuple)
                    else (step, str(self.headers).replace("\n", " "))
                    if step
                    else receiver.take(self)
                )
                self.send_response(status)
                for name, value in more:
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.server.block_on_close = False
        self.port = self.server.server_port
        if self.tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self.tls)
            context.load_verify_locations(self.tls[0])
            context.verify_mode = ssl.CERT_REQUIRED
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' if self.tls else ''}://127.0.0.1:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()

    def take(self, request):
        return 200, ""


@functools.cache
def profile_class():
    with tempfile.NamedTemporaryFile() as file:
        command("protoc-c", f"-I{ROOT}/user/format/export", f"-o{file.name}", "pprof.proto")
        files = descriptor_pb2.FileDescriptorSet.FromString(file.read())
    return message_factory.GetMessages(files.file)["pprof.Profile"]


class Refusal(Exception):
    pass


def require(condition, why, code="invalid_argument"):
    if not condition:
        raise Refusal(f"{code}: {why}")


def guess_name(types):
    if "wall" in types:
        return "wall"
    for each in types:
        if "cpu" in each or re.search("alloc_|inuse_", each):
            return "process_cpu" if "cpu" in each else "memory"
    return types[-1]


class Pyroscope(Receiver):
    """/ingest for pprof, with the default limits. Copies of a series at one time count once."""

    def __init__(self, **options):
        self.series, self.refusals, self.profiles = {}, [], []
        self.refuses = {}  # by service, the text of a 422
        super().__init__(**options)

    def take(self, request):
        url = urllib.parse.urlsplit(request.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        name = re.fullmatch(r"([\w./-]+)(?:\{([^{}]*)\})?", query.get("name", ""), re.ASCII)
        if (
            not url.path.endswith("/ingest")
            or not name
            or query["format"] != "pprof"
            or not (query["from"] + query["until"]).isdigit()
        ):
            self.refusals.append(request.path)
            return 400, "bad request"
        tags = [pair.split("=", 1) for pair in name[2].split(",")] if name[2] else []
        own = [
            ("service_name", name[1]),
            ("pyroscope_spy", query["spyName"]),
            ("__delta__", "false"),
        ]
        if name[1] in self.refuses:
            return 422, self.refuses[name[1]]
        try:
            self.store(gzip.decompress(request.body), own + tags)
        except (Refusal, message.DecodeError, UnicodeDecodeError) as refusal:
            self.refusals.append(str(refusal))
            return 422, json.dumps({"code": "unknown", "message": str(refusal)})
        return 200, ""

    def store(self, raw, tags):
        require(len(raw) <= 2_000_000, "over the burst", "resource_exhausted")
        profile = profile_class().FromString(raw)
        text = list(profile.strings)
        require(0 < len(profile.samples) <= 16_000, "samples")
        require(-3600 < profile.start_unix_nanos / 1e9 - time.time() < 600, "out of the window")
        types = [text[each.type] for each in profile.sample_types]
        require("-" not in "".join(types), "sample types")
        tags = tags + [("__name__", guess_name(types))]
        functions = {each.id: text[each.name] for each in profile.functions}
        names = {each.id: functions[each.lines[0].function] for each in profile.locations}
        series = {}
        for sample in profile.samples:
            labels = tags + [(text[label.key], text[label.text]) for label in sample.labels]
            require(len(dict(labels)) == len(labels) <= 30, "too many labels, or one twice")
            require(
                all(
                    re.fullmatch(r"[a-zA-Z_]\w*", key, re.ASCII) and len(value.encode()) <= 2048
                    for key, value in labels
                ),
                "label",
            )
            stack = ">".join(names[location] for location in reversed(sample.locations))
            key = frozenset(map(tuple, labels)), profile.start_unix_nanos // 10**6
            series.setdefault(key, []).append((stack, dict(zip(types, sample.values))))
        self.series.update(series)
        self.profiles.append(profile)

    def summed(self, column="calls", **labels):
        sums = {}
        for (own, _), samples in list(self.series.items()):
            for stack, values in samples if labels.items() <= own else ():
                if column in values:
                    sums[stack] = sums.get(stack, 0) + values[column]
        return sums

    def type_ids(self):
        """As Grafana lists them."""
        ids = set()
        for profile in self.profiles:
            pairs = [
                f"{profile.strings[each.type]}:{profile.strings[each.unit]}"
                for each in (*profile.sample_types, profile.period_type)
            ]
            name = guess_name([pair.split(":")[0] for pair in pairs[:-1]])
            ids |= {f"{name}:{pair}:{pairs[-1]}" for pair in pairs[:-1]}
        return ids
