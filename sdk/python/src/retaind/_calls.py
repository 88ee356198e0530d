"""The calls that both clients have."""

import json
import math
import os
import uuid
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, Unpack, cast
from urllib.parse import urlencode

from ._encoding import encode, escape
from ._errors import EventError
from ._transport import Transport
from ._types import Answer, Event, Fields, Forgotten, Key, Memory, OutcomePage, Receipt
from ._wait import Waiter

# A worker allows a change or a model call this many seconds.
_SLOW_TIMEOUT = 300
_FOLLOW_SECONDS = 20
_UNSENT_EXCHANGES = 1000


class Calls:
    def __init__(self, transport: Transport, tenant: str | None, timeout: float, retries: int) -> None:
        self._transport, self._timeout, self._retries = transport, timeout, retries
        self._tenant = os.getenv("RETAIND_TENANT", "") if tenant is None else tenant
        if "." in self._tenant:
            raise ValueError("a tenant's name has no dot")
        self._publish: Callable[[str, str, bytes, float], Awaitable[int]] | None = None
        # The banks and messages of the chat exchanges that an outage has held back.
        self._unsent: deque[tuple[str, dict[str, Any]]] = deque(maxlen=_UNSENT_EXCHANGES)

    async def retain(self, bank: str, content: str | Sequence[Event], **fields: Unpack[Fields]) -> Receipt:
        """Remember a text, or a list of events that inherit the fields. Return once NATS has stored it.

        Ids are made before the first try, so the retries can't store anything twice. Give an
        id of your own if you may repeat the call.
        """
        message = message_of(content, fields)
        return await self._transport.retry(lambda: self._send(bank, message, self._timeout), self._retries)

    async def retain_conversation(
        self, bank: str, messages: Sequence[Mapping[str, Any]], **fields: Unpack[Fields]
    ) -> Receipt:
        """Remember the turns of a chat. With a document_id, a history that is sent again adds only its new turns."""
        message = {**fields, "id": fields.get("id") or uuid.uuid4().hex, "messages": list(messages)}
        return await self._transport.retry(lambda: self._send(bank, message, self._timeout), self._retries)

    async def flush(self, bank: str) -> None:
        """End the bank's wait to batch, as at the end of a conversation. Return before the work is done."""
        await self._call("POST", self._path(bank, "flush"))

    async def wait(self, receipt: Receipt, *, timeout: float = 120) -> None:
        """Flush, and return once the receipt's facts can be recalled. Raise EventError if some never will."""
        await Waiter(self._transport, self._path(receipt.bank), timeout, self._timeout).wait(receipt)

    async def recall(
        self,
        bank: str,
        q: str = "",
        *,
        types: Sequence[Literal["observation", "fact", "event"]] | None = None,
        tags: Sequence[str] | None = None,
        limit: int | None = None,
        max_tokens: int | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
    ) -> list[Memory]:
        """Search a bank, best first. Without types, search its observations and facts."""
        query = {"q": q, "types": types, "tags": tags, "limit": limit, "max_tokens": max_tokens}
        page = await self._call("POST", self._path(bank, "recall"), query | {"since": since, "until": until})
        return cast(list[Memory], page["items"])

    async def context(
        self, bank: str, q: str = "", *, tags: Sequence[str] | None = None, max_tokens: int | None = None
    ) -> Answer:
        """Give what a bank remembers as a block for a system prompt. Its text is empty if there is nothing."""
        query = {"q": q, "tags": tags, "max_tokens": max_tokens}
        return cast(Answer, await self._call("POST", self._path(bank, "context"), query))

    async def reflect(self, bank: str, q: str, *, tags: Sequence[str] | None = None) -> Answer:
        """Have retaind's model answer a question from memory. That costs a model call, so it is tried once."""
        return cast(Answer, await self._once("POST", self._path(bank, "reflect"), {"q": q, "tags": tags}))

    async def forget_bank(self, bank: str) -> Forgotten:
        """Delete all that a bank holds."""
        self._drop_unsent(bank)
        return await self._forget(bank)

    async def forget_document(self, bank: str, document_id: str) -> Forgotten:
        """Delete a document, and what was learned from it."""
        self._drop_unsent(bank, document_id or "")
        return await self._forget(bank, "documents", document_id)

    async def forget_event(self, bank: str, event_id: str) -> Forgotten:
        """Delete an event, and what was learned from it. It stays deleted if it is sent again."""
        return await self._forget(bank, "events", event_id)

    async def forget_fact(self, bank: str, fact_id: int) -> Forgotten:
        """Delete a fact, the text that it came from, and what was learned from it."""
        return await self._forget(bank, "facts", str(fact_id))

    async def forget_observation(self, bank: str, observation_id: int) -> Forgotten:
        """Delete an observation, and each of its facts."""
        return await self._forget(bank, "observations", str(observation_id))

    async def outcomes(
        self, bank: str | None = None, *, after: int | None = None, limit: int = 100, wait: int = 0
    ) -> OutcomePage:
        """Give the outcomes after a position, waiting up to wait seconds for one.

        With no position, start from now, and with 0 from the oldest that is kept. With no bank, cover all.
        """
        query: dict[str, object] = {"limit": limit, "wait": wait}
        if after is not None:
            query["after"] = after
        if bank is None and self._tenant:
            query["tenant"] = self._tenant
        path = "/v1/outcomes" if bank is None else self._path(bank, "outcomes")
        return cast(OutcomePage, await self._call("GET", f"{path}?{urlencode(query)}", wait=wait))

    async def create_key(self, bank: str, access: Literal["read", "write", "admin"]) -> Key:
        """Make a key that opens one bank, such as for one user's agent."""
        return cast(Key, await self._once("POST", "/v1/keys", {"bank": self._full_name(bank), "access": access}))

    async def revoke_key(self, key_id: str) -> None:
        """End a key, on every worker within five seconds."""
        await self._once("DELETE", "/v1/keys/" + escape(key_id))

    async def _next_outcomes(self, bank: str | None, after: int | None) -> OutcomePage:
        wait = 0 if after is None else _FOLLOW_SECONDS  # Get a position first, so that a retry skips nothing.
        return await self._transport.retry(lambda: self.outcomes(bank, after=after, wait=wait), math.inf)

    async def _forget(self, bank: str, *route: str) -> Forgotten:
        return cast(Forgotten, await self._once("DELETE", self._path(bank, *route)))

    def _drop_unsent(self, bank: str, document_id: str | None = None) -> None:
        """Keep the next chat from bringing back what is being forgotten."""
        for exchange in self._unsent.copy():
            if exchange[0] == bank and document_id in (None, exchange[1].get("document_id")):
                with suppress(ValueError, IndexError):  # Another thread has got there first.
                    self._unsent.remove(exchange)

    async def _send(self, bank: str, message: dict[str, Any], timeout: float) -> Receipt:
        """Try once to publish a message. A conversation goes over HTTP, because a worker names its turns."""
        path, body = self._path(bank, "retain"), encode(message)
        sent = json.loads(body)
        parts = sent.get("items") or sent.get("messages") or [sent]
        if self._publish and "messages" not in message:
            sequence = await self._publish(bank, message["id"], body, timeout)
            return Receipt(bank, [str(part["id"]) for part in parts], sequence, parts)
        answer = await self._transport.send("POST", path, message, timeout)
        receipt = Receipt(bank, answer["ids"], answer["sequence"], parts)
        if answer["rejected"]:
            raise EventError(answer["rejected"], receipt)
        return receipt

    async def _call(self, method: str, path: str, body: Mapping[str, Any] | None = None, wait: int = 0) -> Any:
        timeout = self._timeout + wait
        return await self._transport.retry(lambda: self._transport.send(method, path, body, timeout), self._retries)

    async def _once(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        return await self._transport.send(method, path, body, max(self._timeout, _SLOW_TIMEOUT))

    def _full_name(self, bank: str) -> str:
        escape(bank)  # With a tenant before it, an empty name would pass.
        return f"{self._tenant}.{bank}" if self._tenant else bank

    def _path(self, bank: str, *route: str) -> str:
        return "/v1/banks/" + "/".join(map(escape, (self._full_name(bank), *route)))


def message_of(content: str | Sequence[Event], fields: Fields) -> dict[str, Any]:
    """Make a retain message in which every event has an id."""
    message_id = fields.get("id") or uuid.uuid4().hex
    if isinstance(content, str):
        return {**fields, "id": message_id, "content": content}
    if not content or not all(isinstance(event, Mapping) for event in content):
        raise ValueError("the content must be a string, or a list of one or more events")
    items = [{**event, "id": event.get("id") or f"{message_id}#{i}"} for i, event in enumerate(content)]
    return {**fields, "id": message_id, "items": items}
