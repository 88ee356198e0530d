"""Retain one event with nothing but a NATS client: python publish.py BANK ID CONTENT"""

import asyncio
import json
import os
import re
import sys

import nats


async def main(bank: str, event_id: str, content: str) -> None:
    # urllib's quote would leave the dots, which NATS takes for separators.
    token = re.sub(rb"[^A-Za-z0-9_-]", lambda byte: b"%%%02X" % byte[0][0], bank.encode()).decode()
    async with await nats.connect(os.getenv("NATS_URL", "nats://127.0.0.1:4222")) as connection:
        # This returns once the broker has the event. After an error, sending the same id again is safe.
        body = json.dumps({"id": event_id, "content": content, "role": "user"})
        await connection.jetstream().publish(f"retain.{token}", body.encode())


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
