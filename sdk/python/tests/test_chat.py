import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx
import pytest

from retaind import AsyncClient, Client

Stored = Callable[[str], list[str]]

CHUNKS = [{"choices": [{"delta": {"content": "No"}}]}, {"choices": [{"delta": {"content": "ted."}}]}, {"choices": []}]


def user(content: object) -> dict[str, object]:
    return {"role": "user", "content": content}


def model(messages: list[Any], stream: bool = False) -> Any:
    return iter(CHUNKS) if stream else {"choices": [{"message": {"content": "Noted."}}], "prompt": messages}


def test_each_turn_is_retained_once_and_memory_joins_the_system_prompt(memory: Client, stored: Stored) -> None:
    chat = memory.with_memory("ana", model, timeout=60)
    parts = [{"type": "text", "text": "I keep bees."}, {"type": "image_url"}]
    history = [{"role": "system", "content": "Be brief."}, user(parts)]
    chat(messages=history)
    assert stored("ana") == ["I keep bees.", "Noted."]
    reply = chat(messages=[*history, {"role": "assistant", "content": None}, {"role": "tool", "content": "42"}])
    assert stored("ana") == ["I keep bees.", "Noted.", "Noted."]
    system = reply["prompt"][0]["content"]
    assert system.startswith("Be brief.\n\n") and "bees" in system.split("<retaind-memory>")[1]
    assert history[0]["content"] == "Be brief."


def test_a_streamed_reply_is_retained_when_it_ends(memory: Client, tenant: str, stored: Stored) -> None:
    async def chunks() -> AsyncIterator[object]:
        for chunk in CHUNKS:
            yield chunk

    async def create(**_: object) -> AsyncIterator[object]:
        return chunks()

    async def main() -> list[object]:
        async with AsyncClient(tenant=tenant) as client:
            stream = await client.with_memory("async", create, timeout=60)(messages=[user("Hi.")], stream=True)
            return [chunk async for chunk in stream]

    assert asyncio.run(main()) == CHUNKS
    assert list(memory.with_memory("blocking", model, timeout=60)(messages=[user("Hi.")], stream=True)) == CHUNKS
    assert stored("async") == stored("blocking") == ["Hi.", "Noted."]


def test_a_stream_can_be_read_a_chunk_at_a_time(memory: Client, tenant: str, stored: Stored) -> None:
    async def chunks() -> AsyncIterator[object]:
        for chunk in CHUNKS:
            yield chunk

    async def create(**_: object) -> AsyncIterator[object]:
        return chunks()

    async def main() -> list[object]:
        async with AsyncClient(tenant=tenant) as client:
            stream = await client.with_memory("async", create, timeout=60)(messages=[user("Hi.")], stream=True)
            return [await anext(stream), *[chunk async for chunk in stream]]

    stream = memory.with_memory("blocking", model, timeout=60)(messages=[user("Hi.")], stream=True)
    assert [next(stream), *stream] == asyncio.run(main()) == CHUNKS
    assert stored("async") == stored("blocking") == ["Hi.", "Noted."]


def test_chats_at_the_same_time_send_each_exchange_once(tenant: str) -> None:
    retained = []

    async def note(request: httpx.Request) -> None:
        if request.url.path.endswith("/retain"):
            retained.append(request.content)

    async def create(messages: list[Any]) -> Any:
        await together.wait()
        return model(messages)

    async def main() -> None:
        async with httpx.AsyncClient(event_hooks={"request": [note]}) as http:
            chat = AsyncClient(tenant=tenant, http=http).with_memory("ana", create, timeout=60)
            await asyncio.gather(*(chat(messages=[user("Hi.")]) for _ in range(together.parties)))

    together = asyncio.Barrier(5)
    asyncio.run(main())
    assert len(retained) == len(set(retained)) == together.parties


class Switch(httpx.HTTPTransport):
    down = True

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if self.down:
            raise httpx.ConnectError("refused")
        return super().handle_request(request)


def test_a_chat_outlasts_an_outage_and_then_sends_all_but_what_was_forgotten(tenant: str, stored: Stored) -> None:
    with httpx.Client(transport=(switch := Switch())) as http:
        memory = Client(tenant=tenant, http=http)
        memory.with_memory("ana", model)(messages=[user("One.")])
        memory.with_memory("bob", model)(messages=[user("Secret.")])
        switch.down = False
        memory.forget_bank("bob")
        memory.with_memory("ana", model, timeout=60)(messages=[user("Two.")])
    assert stored("ana") == ["Noted.", "Noted.", "One.", "Two."]
    assert stored("bob") == []


def test_a_chat_goes_on_if_retaind_never_answers(caplog: pytest.LogCaptureFixture) -> None:
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        Client(f"http://127.0.0.1:{silent.getsockname()[1]}") as memory,
    ):
        reply = memory.with_memory("ana", model, timeout=0.05)(messages=[user("A secret.")])
    assert reply["prompt"] == [user("A secret.")]
    assert "without memory" in caplog.text and "secret" not in caplog.text
