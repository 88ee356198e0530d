"""Retain one event: python publish.py BANK ID CONTENT"""

import asyncio
import hashlib
import json
import os
import re
import sys

import nats
from nats.js import JetStreamContext


def subject(bank: str) -> str:
    """Percent-encode the bank into one token. urllib's quote would leave '.' and '~'."""
    token = re.sub(rb"[^A-Za-z0-9_-]", lambda m: b"%%%02X" % m[0][0], bank.encode())
    return "retain." + token.decode()


def message_id(bank: str, event_id: str) -> str:
    """Cover the bank too, because the broker compares these ids across all banks."""
    return hashlib.sha256(f"{bank}\0{event_id}".encode()).hexdigest()


async def retain(js: JetStreamContext, bank: str, event_id: str, content: str) -> None:
    """Return once the broker has the event. After an error, calling again is safe."""
    body = json.dumps({"id": event_id, "content": content, "role": "user"}).encode()
    ack = await js.publish(subject(bank), body, headers={"Nats-Msg-Id": message_id(bank, event_id)})
    if ack.duplicate:
        # Only retaind can tell a repeat from a conflict, or from an event since forgotten.
        await js.publish(subject(bank), body)


async def main(bank: str, event_id: str, content: str) -> None:
    async with await nats.connect(os.environ.get("NATS_URL", "nats://127.0.0.1:4222")) as conn:
        await retain(conn.jetstream(), bank, event_id, content)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
