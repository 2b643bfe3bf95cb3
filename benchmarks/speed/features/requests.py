"""The HTTP API, on a server that has finished warming up."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial

from benchmarks.clocks import Usage, wait_until, watching
from benchmarks.server import API, Server
from benchmarks.speed.features.bench import Bench
from benchmarks.speed.features.inputs import Inputs


def run(bench: Bench) -> None:
    measures: dict[str, Callable[[Server, Inputs], Usage]] = {
        "report": _report,
        "feed post": partial(_post, "feed post"),
        "feed verdicts": partial(_post, "feed verdicts"),
        "look-ahead": _look_ahead,
    }
    with Server(bench.workspace().folder) as server:
        server.settle()
        for feature in filter(bench.wants, measures):
            with bench.noting_failure(feature):
                bench.report(feature, "HTTP", bench.each_round(partial(measures[feature], server)))


def _report(server: Server, given: Inputs) -> Usage:
    since, until = given.period()
    with watching(server.process.pid) as usage:
        server.fetch("GET", f"{API}/report?history=demo&since={since}&until={until}")
    return usage


def _post(feature: str, server: Server, given: Inputs) -> Usage:
    content = given.stamped(feature)
    with watching(server.process.pid) as usage:
        receipts = json.loads(server.fetch("POST", f"{API}/sections", content))["sections"]
        if feature == "feed verdicts":
            server.finish_feed()
    assert {receipt["status"] for receipt in receipts} == {"accepted"}, receipts[0]
    server.finish_feed()
    return usage


def _look_ahead(server: Server, given: Inputs) -> Usage:
    content = given.stamped("look-ahead")
    with watching(server.process.pid) as usage:
        server.fetch("PUT", f"{API}/forecast?name=forecast.csv", content)
        wait_until(lambda: not server.call("GET", f"{API}/forecast")["pending"], 0.1)
    return usage
