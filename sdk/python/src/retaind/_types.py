"""What the calls take and give. The dictionaries are the JSON of the HTTP API."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict


class Fields(TypedDict, total=False):
    """The optional fields of an event. A datetime with no zone is in local time."""

    id: str | None
    role: str | None
    name: str | None
    timestamp: datetime | str | None
    context: str | None
    document_id: str | None
    update_mode: Literal["append", "replace"]
    tags: Sequence[str] | None
    metadata: Mapping[str, Any] | None
    flush: bool


class Event(Fields):
    """One thing to remember."""

    content: str


@dataclass(frozen=True)
class Receipt:
    """What one retain has published. Give it to wait."""

    bank: str
    ids: list[str]
    sequence: int
    _sent: list[Any] = field(repr=False)


class Failure(TypedDict):
    """Why an event is not remembered. The cause is a stable code, such as "id_conflict"."""

    id: NotRequired[str]
    cause: str
    error: str


class Source(TypedDict):
    """An event that a memory came from."""

    event_id: str
    document_id: NotRequired[str]
    time: str


class Memory(TypedDict):
    """One thing that a bank remembers."""

    id: int
    type: Literal["observation", "fact", "event", "mental_model"]
    text: str
    time: str
    speaker: NotRequired[str]
    tags: NotRequired[list[str]]
    outdated: NotRequired[bool]
    score: float
    sources: list[Source]
    source_count: int


class Answer(TypedDict):
    """A text, and the memories behind it."""

    text: str
    items: list[Memory]


class Forgotten(TypedDict):
    """How much was deleted."""

    events: int
    facts: int
    observations: int


class Outcome(TypedDict):
    """Something that retaind has done. It may arrive twice, under the same id."""

    id: str
    type: str
    bank_id: str
    time: str
    data: dict[str, Any]


class OutcomePage(TypedDict):
    """Some outcomes. Pass next as after to get those that follow."""

    items: list[Outcome]
    next: int


class Key(TypedDict):
    """A new key. Its secret, key, is never shown again."""

    id: str
    key: str
