"""Long-term memory for AI agents. Start with Client, or AsyncClient under asyncio."""

from ._clients import AsyncClient, Client
from ._errors import EventError, RetaindError
from ._types import Answer, Event, Failure, Forgotten, Key, Memory, Outcome, OutcomePage, Receipt, Source

__all__ = [
    "Answer",
    "AsyncClient",
    "Client",
    "Event",
    "EventError",
    "Failure",
    "Forgotten",
    "Key",
    "Memory",
    "Outcome",
    "OutcomePage",
    "Receipt",
    "RetaindError",
    "Source",
]
