"""The console's pages. Each is rendered whole from cached reads, and the browser fetches it again to stay current."""

import time
from dataclasses import asdict, replace
from functools import lru_cache, partial
from typing import Any, TypeAlias

from flask import abort, request, url_for
from werkzeug.exceptions import HTTPException

from undrift.client.get import as_object
from undrift.client.health import Health
from undrift.client.report import build_report
from undrift.model.ids import is_reserved
from undrift.model.values import timestamp
from undrift_cli.console.advice import advice_for, command_line
from undrift_cli.console.cache import Cached, Reading
from undrift_cli.console.fleet import Filter, Fleet, Page, Tally
from undrift_cli.console.graph import graph_of
from undrift_cli.console.source import Source
from undrift_cli.console.templating import render

# The HTML, and the HTTP status.
Reply: TypeAlias = tuple[str, int]
# The periods of the report, in seconds.
_PERIODS = {"1h": 3600, "24h": 86_400, "7d": 7 * 86_400, "30d": 30 * 86_400, "90d": 90 * 86_400}
# However large the fleet or its history, an open console reads no more rows or entries than this, on average.
_ITEMS_PER_SECOND = 100
# DynamoDB's limit for a partition key.
_MOST_KEY_BYTES = 2048


class Pages:
    def __init__(self, source: Source, token: str) -> None:
        self._source, self._token = source, token
        self._fleet = Cached(source.fleet, lambda fleet: len(fleet.members) / _ITEMS_PER_SECOND)
        self._histories = {
            name: Cached(partial(source.history, seconds), lambda read: max(15, len(read.entries) / _ITEMS_PER_SECOND))
            for name, seconds in _PERIODS.items()
        }
        self._details = lru_cache(64)(
            lambda key: Cached(partial(source.detail, key), lambda detail: len(detail.entries) / _ITEMS_PER_SECOND)
        )

    def fleet(self) -> Reply:
        reading = self._fleet.get(afresh=_is_refresh())
        if (fleet := reading.value) is None:
            return self._unread(reading, reading)
        chosen = Filter.of(request.args)
        in_any_state = replace(chosen, state="").select(fleet.members.values())
        found = Filter(state=chosen.state).select(in_any_state)
        page = Page.of(request.args.get("page", 1, type=int), len(found))
        rows = [each.health for each in found[page.start : page.end]]
        tally, query = Tally.of(in_any_state), asdict(chosen)
        return self._page("fleet.html", reading, reading, query=query, tally=tally, page=page, rows=rows), 200

    def namespace(self, name: str) -> Reply:
        reading = self._fleet.get(afresh=_is_refresh())
        if (fleet := reading.value) is None:
            return self._unread(reading, reading)
        if name not in fleet.namespaces:
            abort(404, f"The console has no resource in the namespace {name}.")
        chosen = replace(Filter.of(request.args), namespace=name)
        in_any_state = replace(chosen, state="").select(fleet.members.values())
        found = [each.health.id for each in Filter(state=chosen.state).select(in_any_state)]
        values = {"query": asdict(replace(chosen, namespace="")), "tally": Tally.of(in_any_state), "found": len(found)}
        return self._page("namespace.html", reading, reading, name=name, graph=graph_of(fleet, found), **values), 200

    def resource(self) -> Reply:
        key = request.args.get("id", "")
        if not key or is_reserved(key) or len(f"#history/{key}#revisions".encode()) > _MOST_KEY_BYTES:
            abort(404, "That is not the id of a resource.")
        fleet = self._fleet.get(wait=False)
        reading = self._details(key).get(afresh=_is_refresh())
        if (detail := reading.value) is None:
            return self._unread(reading, fleet)
        snapshot, now = detail.snapshot, time.time()
        if not (snapshot.row or detail.entries):
            abort(404, f"There is no {key}, and no history of it. It may not have been applied yet.")
        health, manifest = Health.of(snapshot, now), as_object(snapshot)
        status = manifest.pop("status")
        page = Page.of(request.args.get("page", 1, type=int), len(detail.entries))
        values = {
            "health": health,
            "row": snapshot.row,
            "manifest": manifest,
            "status": status,
            "advice": advice_for(snapshot, health, self._source.subject.stack, now) if snapshot.row else [],
            "graph": graph_of(fleet.value, [key]) if fleet.value else None,
            "entries": detail.entries[::-1][page.start : page.end],
        }
        return self._page("resource.html", reading, fleet, query={"id": key}, page=page, **values), 200

    def report(self) -> Reply:
        period = request.args.get("since", "7d")
        if period not in _PERIODS:
            abort(404, f"The console's periods are {', '.join(_PERIODS)}; `undrift report --since` takes any other.")
        fleet = self._fleet.get(afresh=_is_refresh())
        history = self._histories[period].get(afresh=_is_refresh())
        if fleet.value is None or history.value is None:
            return self._unread(fleet if fleet.value is None else history, fleet)
        resources = [each.health for each in fleet.value.members.values()]
        report = build_report(self._source.subject, resources, history.value)
        reading = Reading(report, min(fleet.read_at, history.read_at), fleet.error or history.error)
        return self._page("report.html", reading, fleet, report=report, period=period, periods=_PERIODS, most=50), 200

    def error(self, error: HTTPException) -> Reply:
        return self._page("error.html", Reading(), self._fleet.get(wait=False), error=error), error.code or 500

    def _unread(self, reading: Reading[Any], fleet: Reading[Fleet]) -> Reply:
        """The page while the first read is under way, or when it has failed."""
        return self._page("unread.html", reading, fleet), 503 if reading.error else 200

    def _page(self, template: str, reading: Reading[Any], fleet: Reading[Fleet], /, **values: object) -> str:
        subject = self._source.subject
        return render(
            template,
            subject=subject,
            fleet=fleet.value,
            reading=reading,
            read_at=timestamp(reading.read_at),
            now=time.time(),
            token=self._token,
            endpoint=request.endpoint,
            url=_url,
            here=_here,
            link=lambda key: _url("resource", id=key),
            command=lambda *words: command_line(list(words), subject.stack),
            **values,
        )


def _is_refresh() -> bool:
    """Whether the user has pressed Refresh."""
    return "X-Refresh" in request.headers


def _url(endpoint: str, /, **values: Any) -> str:
    return url_for(endpoint, **{name: value for name, value in values.items() if value})


def _here(query: dict[str, str], /, **changes: object) -> str:
    """The URL of this page, with some of its query changed."""
    return _url(request.endpoint or "fleet", **(request.view_args or {}), **(query | changes))
