"""Starts agents and their services, and reads what the agents serve."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.request

from harness import Subject
from processes import children_named, eventually
from prometheus_client.parser import text_string_to_metric_families
from support import BUILD, CONSUMERS, PATIENCE, SPANBPF, parse_windows, summed

SERVICE = BUILD / "tests" / "service"
PROMETHEUS = CONSUMERS / "prometheus" / "usr" / "bin"
WITH_ALLOC = {**os.environ, "LD_PRELOAD": str(BUILD / "libspanbpf_alloc.so")}


def requests(count):
    """The calls that `count` requests of service.c make."""
    return dict.fromkeys(["request", "request>parse", "request>store"], count)


def get(url, context=None, method="GET", data=None, **headers):
    """The status and the body."""
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    try:
        with opener.open(
            urllib.request.Request(url, data, headers, method=method), timeout=PATIENCE
        ) as answer:
            return answer.status, answer.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


class Service(Subject):
    def __init__(self, program, **options):
        super().__init__([program], **options)
        self.reach_checkpoint()

    def tell(self, order, number=0):
        self.process.stdin.write(f"{order} {number}\n")
        self.process.stdin.flush()

    def do(self, order, number=0):
        self.tell(order, number)
        return self.reach_checkpoint()

    def fork(self):
        self.tell("fork")
        worker = int(self.read())
        self.reach_checkpoint()
        return worker


class Metrics:
    def __init__(self, text):
        self.samples = [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def matching(self, name, **labels):
        return [
            each
            for each in self.samples
            if each.name == "spanbpf_" + name and labels.items() <= each.labels.items()
        ]

    def __call__(self, name, **labels):
        return sum(each.value for each in self.matching(name, **labels))


class Agent:
    """With 200 ms windows and a free port, unless the settings or the flags say otherwise."""

    def __init__(self, directory, flags, settings, prefix=(), loader=SPANBPF, **options):
        self.file = directory / "agent.yaml"
        self.log = directory / f"agent{time.monotonic_ns()}.log"
        self.dumps = directory / "state" / "dumps"
        self.settings = {
            "window": "200ms",
            "listen": "127.0.0.1:0",
            "state_directory": str(directory / "state"),
            **settings,
        }
        self.file.write_text(json.dumps(self.settings, indent=1))
        with open(self.log, "w", encoding="utf-8") as log:
            words = [*prefix, loader, "agent", "-c", self.file, *flags]
            self.process = subprocess.Popen(
                [str(word) for word in words], stdin=subprocess.DEVNULL, stderr=log, **options
            )

    @property
    def messages(self):
        return self.log.read_text()

    def says(self, pattern, times=1):
        def look():
            has_ended = self.process.poll() is not None
            found = re.findall(pattern, self.messages)
            assert len(found) >= times or not has_ended, self.messages
            return found[times - 1 :]

        return eventually(look)[0]

    @property
    def url(self):
        self.says("listening on")
        return re.findall(r"listening on (\S+)", self.messages)[-1]

    def has(self, pid):
        self.says(f"attached to process {pid}\n")
        return self

    def get(self, route, status=200, **options):
        answer = get(self.url + route, **options)
        assert answer[0] == status, answer
        return answer[1]

    def metrics(self):
        return Metrics(self.get("/metrics").decode())

    def windows(self, query=""):
        return parse_windows(self.get("/windows?" + query).decode())

    def settle(self, query=""):
        """The windows, once they hold all that has happened so far."""
        # The windows of two targets end at slightly different times.
        assert "target=" in query or len(self.settings.get("targets", [])) < 2
        now = time.time_ns()

        def look():
            windows = self.windows(query)
            return windows and windows[-1]["window"]["startUnixNanos"] > now and windows

        return eventually(look)

    def calls(self, query=""):
        return summed(self.settle(query))

    def reload(self, text=None, **changes):
        """Returns what it said of that."""
        pattern = r"spanbpf: (reloaded|the old settings stay.*)"
        before = len(re.findall(pattern, self.messages))
        self.settings.update(changes)
        self.file.write_text(text or json.dumps(self.settings, indent=1))
        self.process.send_signal(signal.SIGHUP)
        return self.says(pattern, before + 1)

    def network_pid(self):
        return eventually(lambda: children_named(self.process.pid, "spanbpf-net"))[0]

    def finished_dumps(self):
        return sorted(self.dumps.glob("2*"))

    def dump(self, number=1):
        """Waits for it. Returns its directory and its reason."""
        directory = self.dumps / os.path.basename(self.says(r"spanbpf: wrote ([^:\n]+)", number))
        return directory, json.loads((directory / "reason.json").read_text())

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.messages
        return self.messages
