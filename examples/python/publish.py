"""Retain one event: [RETAIND_TENANT=acme] python publish.py BANK ID CONTENT"""

import asyncio
import hashlib
import json
import os
import re
import sys

import nats
from nats.js import JetStreamContext


def encode(name: str) -> str:
    """Percent-encode a name into one token. urllib's quote would leave '.' and '~'."""
    return re.sub(rb"[^A-Za-z0-9_-]", lambda m: b"%%%02X" % m[0][0], name.encode()).decode()


def subject(bank: str, tenant: str = "") -> str:
    """Leave the dot after a tenant bare, so that the permission retain.acme.> covers it."""
    if "." in tenant:
        raise ValueError("a tenant's name has no dot")
    return f"retain.{encode(tenant)}.{encode(bank)}" if tenant else f"retain.{encode(bank)}"


def message_id(bank: str, event_id: str, tenant: str = "") -> str:
    """Cover the bank too, because the broker compares these ids across all banks."""
    name = f"{tenant}.{bank}" if tenant else bank
    return hashlib.sha256(f"{name}\0{event_id}".encode()).hexdigest()


async def retain(js: JetStreamContext, bank: str, event_id: str, content: str, tenant: str = "") -> None:
    """Return once the broker has the event. After an error, calling again is safe."""
    body = json.dumps({"id": event_id, "content": content, "role": "user"}).encode()
    headers = {"Nats-Msg-Id": message_id(bank, event_id, tenant)}
    ack = await js.publish(subject(bank, tenant), body, headers=headers)
    if ack.duplicate:
        # Only retaind can tell a repeat from a conflict, or from an event since forgotten.
        await js.publish(subject(bank, tenant), body)


async def main(bank: str, event_id: str, content: str) -> None:
    url = os.environ.get("NATS_URL", "nats://127.0.0.1:4222")
    async with await nats.connect(url, inbox_prefix=os.environ.get("NATS_INBOX_PREFIX", "_INBOX")) as conn:
        await retain(conn.jetstream(), bank, event_id, content, os.environ.get("RETAIND_TENANT", ""))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
