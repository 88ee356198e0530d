"""Waiting for the events of a receipt."""

import json
import time
from collections.abc import Callable
from itertools import count
from typing import Any
from urllib.parse import urlencode

from ._encoding import escape
from ._errors import EventError, RetaindError
from ._transport import Transport, backoff
from ._types import Failure, Receipt


class Waiter:
    def __init__(self, transport: Transport, bank_path: str, timeout: float, request_timeout: float) -> None:
        self.transport, self.bank_path, self.request_timeout = transport, bank_path, request_timeout
        self.deadline = time.monotonic() + timeout

    async def wait(self, receipt: Receipt) -> None:
        # Until the message is stored, looking up an id could find an earlier event that has the same one.
        await self.poll("GET", "", lambda status: status["stored_through"] >= receipt.sequence)
        try:
            await self.poll("POST", "/flush")
        except RetaindError as error:
            if error.status != 403:  # A publisher on NATS may have a key that only reads.
                raise
        conflicts = await self.conflicts(receipt)
        failures: list[Failure] = []
        for event_id in receipt.ids:
            event = conflicts.get(event_id) or await self.settled(event_id)
            if event["state"] == "rejected" or event.get("extraction") == "gave_up":
                failures.append({"id": event_id, "cause": event.get("cause", ""), "error": event.get("error", "")})
        if failures:
            raise EventError(failures, receipt)

    async def settled(self, event_id: str) -> Any:
        """Return an event once it is no longer pending. For a duplicate, return the original."""
        try:
            event = await self.poll("GET", "/events/" + escape(event_id), lambda event: event["state"] != "pending")
        except RetaindError as error:
            if error.status != 404:
                raise
            return {"state": "rejected", "cause": "not_found", "error": "it was forgotten, or never stored"}
        original = event.get("duplicate_of", event_id)
        return event if original == event_id else await self.settled(original)

    async def conflicts(self, receipt: Receipt) -> dict[str, Any]:
        """Find the events whose id was taken. They are matched by body, since the id finds the earlier event."""
        found, query = {}, {"state": "rejected", "cause": "id_conflict"}
        while True:
            page = await self.poll("GET", "/events?" + urlencode(query))
            for event in page["items"]:
                if event["id"] in receipt.ids and _parsed(event["content"]) in receipt._sent:
                    found[event["id"]] = event
            if not page["next"]:
                return found
            query["cursor"] = page["next"]

    async def poll(self, method: str, route: str, done: Callable[[Any], bool] = lambda _: True) -> Any:
        """Repeat a request until its answer is done, through any outage."""
        for attempt in count():
            timeout = min(self.request_timeout, max(self.deadline - time.monotonic(), 1))
            try:
                answer = await self.transport.send(method, self.bank_path + route, None, timeout)
                if done(answer):
                    return answer
                reason = "the events are still pending"
            except RetaindError as error:
                if not error.transient:
                    raise
                reason = error.message
            if time.monotonic() >= self.deadline:
                raise RetaindError("timeout", f"the wait is over, and nothing is lost: {reason}")
            await self.transport.sleep(backoff(attempt, 0.02, 1))


def _parsed(body: str) -> object:
    try:
        return json.loads(body)
    except ValueError:
        return body
