import asyncio
import json
import os
import pickle
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import httpx
import nats
import pytest
from nats.aio.msg import Msg

from retaind import AsyncClient, Client, EventError, RetaindError

Stored = Callable[[str], list[str]]


def test_what_is_retained_is_recalled_explained_and_forgotten(memory: Client, tenant: str) -> None:
    bank, then = "ann.lee/é ?#%41", datetime(2001, 9, 9, tzinfo=UTC)
    memory.wait(memory.retain(bank, "I moved to Lisbon.", id="a/1", name="Ana", tags=["home"], timestamp=then))
    memory.wait(memory.retain_conversation(bank, [{"role": "user", "content": "I keep bees."}], document_id=".."))
    memory.flush(bank)

    [fact] = memory.recall(bank, "Lisbon", types=["fact"], tags=["home"], until=datetime.now())
    assert fact["sources"] == [{"event_id": "a/1", "time": "2001-09-09T00:00:00Z"}]
    assert "bees" in memory.context(bank, "bees")["text"]
    assert "Lisbon" in memory.reflect(bank, "Who moved to Lisbon?")["text"]
    assert memory.forget_document(bank, "..")["events"] == 1
    assert memory.forget_fact(bank, fact["id"])["facts"] == 1
    assert memory.forget_event(bank, "a/1")["events"] == 1
    with pytest.raises(RetaindError, match="^not_found"):
        memory.forget_observation(bank, 2**40)
    memory.forget_bank(bank)
    for outcome in memory.follow(after=0):
        assert outcome["bank_id"] == f"{tenant}.{bank}"
        if outcome["type"] == "bank.deleted":
            break
    assert len(memory.outcomes(bank, after=0, limit=1)["items"]) == 1
    assert memory.outcomes(bank)["items"] == []


def test_both_clients_have_the_same_calls() -> None:
    assert {name for name in dir(Client) if name[0] != "_"} == {name for name in dir(AsyncClient) if name[0] != "_"}


def test_a_wait_ends_the_wait_to_batch_and_times_out_on_a_pause(memory: Client, tenant: str) -> None:
    settings = f"{os.environ['RETAIND_URL']}/v1/tenants/{tenant}/settings"
    httpx.patch(settings, json={"batch_wait": "24h", "paused": True}, timeout=60).raise_for_status()
    receipt = memory.retain("ana", "I keep bees.")
    with pytest.raises(RetaindError, match="^timeout"):
        memory.wait(receipt, timeout=0.3)
    httpx.patch(settings, json={"paused": False}, timeout=60).raise_for_status()
    memory.wait(receipt)
    assert memory.recall("ana", "bees", types=["fact"])


class Lossy(httpx.HTTPTransport):
    """Delivers every request, and loses the answer to the first."""

    def __init__(self) -> None:
        super().__init__()
        self.bodies: list[bytes] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        response = super().handle_request(request)
        self.bodies.append(request.content)
        if len(self.bodies) == 1:
            response.close()
            raise httpx.ReadError("the connection was reset")
        return response


def test_the_same_ids_are_sent_again_when_an_answer_is_lost(tenant: str, stored: Stored) -> None:
    with httpx.Client(transport=(lossy := Lossy())) as http:
        Client(tenant=tenant, http=http).retain("ana", [{"content": "One."}, {"content": "Two."}])
    assert lossy.bodies[0] == lossy.bodies[1]
    assert stored("ana") == ["One.", "Two."]


def test_a_call_that_costs_money_is_never_repeated(tenant: str) -> None:
    with httpx.Client(transport=(lossy := Lossy())) as http, pytest.raises(RetaindError, match="^unavailable"):
        Client(tenant=tenant, http=http).reflect("ana", "Who?")
    assert len(lossy.bodies) == 1


def test_rejected_events_are_named_and_the_others_kept(memory: Client) -> None:
    with pytest.raises(RetaindError, match="^no_content"):
        memory.retain("ana", " ")
    with pytest.raises(EventError, match="^invalid_timestamp") as rejected:
        memory.retain("ana", [{"id": "1", "content": "One."}, {"content": "Two.", "timestamp": "soon"}])
    assert pickle.loads(pickle.dumps(rejected.value)).receipt.ids == ["1"]
    for receipt in memory.retain("ana", "Uno.", id="1"), memory.retain("ana", [{"id": "1", "content": "Eins."}]):
        with pytest.raises(EventError, match="^id_conflict"):
            memory.wait(receipt)
    memory.wait(memory.retain("ana", "One.", id="1"))


def test_bad_names_are_refused_before_any_request(memory: Client) -> None:
    for call in (
        lambda: memory.forget_bank(""),
        lambda: memory.forget_document("ana", ""),
        lambda: memory.forget_document("ana", None),
        lambda: memory.retain("ana", {"content": "One."}),
        lambda: Client(tenant="a.b"),
        lambda: Client("localhost:8377"),
        lambda: Client(token="two\nlines"),
    ):
        with pytest.raises(ValueError, match="must|no dot"):
            call()


def test_a_key_is_held_to_its_bank_and_access(memory: Client, tenant: str) -> None:
    key = memory.create_key("ana", "read")
    with Client(tenant=tenant, token=key["key"]) as reader:
        assert reader.recall("ana") == []
        for call in lambda: reader.recall("bob"), lambda: reader.retain("ana", "One."):
            with pytest.raises(RetaindError) as refusal:
                call()
            assert refusal.value.status == 403
    memory.revoke_key(key["id"])
    with pytest.raises(RetaindError, match="^not_found"):
        memory.revoke_key(key["id"])


def test_the_shared_vectors_match_on_nats_and_name_the_same_banks_over_http(tenant: str) -> None:
    vectors = json.loads(Path(os.environ["VECTORS"]).read_bytes())
    seen, unmapped = [], set()

    async def note(message: Msg) -> None:
        if message.reply.startswith("_INBOX_python."):
            headers = message.headers or {}
            unmapped.add(headers.get("Retaind-Unmapped"))
            if "Nats-Msg-Id" in headers:
                seen.append((message.subject, headers["Nats-Msg-Id"]))

    async def main() -> None:
        connection = await nats.connect(os.environ["NATS_URL"], inbox_prefix="_INBOX_python")
        async with connection, httpx.AsyncClient() as http:
            await connection.subscribe("retain.>", cb=note)
            receipts = []
            for vector in vectors:
                memory = AsyncClient(tenant=vector.get("tenant", ""), nats=connection, http=http)
                receipts.append((memory, await memory.retain(vector["bank"], "Hi.", id=vector["id"])))
            await asyncio.gather(*(memory.wait(receipt) for memory, receipt in receipts))
            assert vectors and seen == [(vector["subject"], vector["message_id"]) for vector in vectors]

            memory = AsyncClient(tenant=tenant, nats=connection, http=http)
            await memory.retain("ana", "One.", id="1")
            with pytest.raises(EventError, match="^id_conflict"):
                await memory.wait(await memory.retain("ana", "Uno.", id="1"))
            with pytest.raises(RetaindError, match="^too_large"):
                await memory.retain("ana", "x" * connection.max_payload)
            assert (await anext(memory.follow("ana", after=0)))["bank_id"] == f"{tenant}.ana"
            assert unmapped == {"1"}  # The conflict was sent again without its id, and has the header too.

    asyncio.run(main())
