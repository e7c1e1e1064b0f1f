"""A real Prometheus that scrapes one agent."""

import json
import re
import urllib.parse

from agents import PROMETHEUS, get
from processes import eventually
from support import ROOT


class Prometheus:
    def __init__(self, start, directory, running, *features):
        settings = (
            (ROOT / "deploy" / "prometheus.yaml")
            .read_text()
            .replace("15s", "200ms")
            .replace("127.0.0.1:7726", running.url.split("//")[1])
        )
        directory.mkdir()
        (directory / "prometheus.yaml").write_text(settings)
        self.log = directory / "prometheus.log"
        start(
            PROMETHEUS / "prometheus",
            f"--config.file={directory}/prometheus.yaml",
            f"--storage.tsdb.path={directory}/data",
            "--web.listen-address=127.0.0.1:0",
            *(f"--enable-feature={each}" for each in features),
            stderr=self.log.open("w"),
        )

    def call(self, route, query):
        pattern = r'"Listening on" address=(\S+)\n'
        address = eventually(lambda: re.search(pattern, self.log.read_text()))[1]
        try:
            status, body = get(
                f"http://{address}/api/v1/{route}?" + urllib.parse.urlencode({"query": query})
            )
        except OSError:
            return None
        assert status in (200, 503), body
        return json.loads(body)["data"] if status == 200 else None

    def results(self, query):
        return (self.call("query", query) or {"result": []})["result"]

    def ask(self, query):
        """Each value, by the values of its labels."""
        return {
            frozenset(each["metric"].values()): float(each["value"][1])
            for each in self.results(query)
        }

    def number(self, query):
        return sum(self.ask(query).values())
