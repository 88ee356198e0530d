"""The tests run against the worker that examples/check starts."""

import os
import uuid
from collections.abc import Callable, Iterator

import pytest

from retaind import Client


@pytest.fixture
def tenant() -> str:
    assert "RETAIND_URL" in os.environ, "run examples/check"
    return uuid.uuid4().hex


@pytest.fixture
def memory(tenant: str) -> Iterator[Client]:
    with Client(tenant=tenant) as client:
        yield client


@pytest.fixture
def stored(memory: Client) -> Callable[[str], list[str]]:
    """Give the texts of a bank's events, sorted, once all that was sent to it is stored."""

    def texts(bank: str) -> list[str]:
        memory.wait(memory.retain(bank, "Marker.", id="marker"))
        events = memory.recall(bank, types=["event"], limit=100)
        return sorted(event["text"] for event in events if event["text"] != "Marker.")

    return texts
