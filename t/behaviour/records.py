"""What the router writes down about one route: its decision log and its metrics."""

import json

import requests
from prometheus_client.parser import text_string_to_metric_families

from t.polling import eventually


class Records:
    def __init__(self, settings, route_id):
        self._settings = settings
        self._route_id = route_id

    def lines(self, kind, **fields):
        text = self._settings.decision_log.read_text()
        records = map(json.loads, text.split("\n")[:-1])  # the last may be half written
        wanted = {"route": self._route_id, "type": kind, **fields}
        return [record for record in records if all(record.get(k) == v for k, v in wanted.items())]

    def line(self, kind, answer):
        """The one line of this kind about an answer, as soon as it is written."""
        [record] = eventually(lambda: self.lines(kind, id=answer.decision), f"the {kind} line")
        return record

    def metric(self, name, **labels):
        """The sum of the route's samples of `system_one_NAME` that have these labels."""
        host, port = self._settings.metrics_listen
        page = requests.get(f"http://{host}:{port}/metrics", timeout=20).text
        wanted = {"route": self._route_id, **labels}.items()
        return sum(
            sample.value
            for family in text_string_to_metric_families(page)
            for sample in family.samples
            if sample.name == f"system_one_{name}" and sample.labels.items() >= wanted
        )
