"""Publishing on JetStream. This is the only module that needs the nats extra."""

import hashlib

from nats.aio.client import Client as Connection
from nats.errors import Error

from ._encoding import escape
from ._errors import RetaindError

_HEADER_BYTES = 1024
# The body has retaind's own fields, so a worker must not apply RETAIND_SOURCE_MAP to it.
_UNMAPPED = {"Retaind-Unmapped": "1"}


class Publisher:
    def __init__(self, connection: Connection, prefix: str, tenant: str) -> None:
        self.connection, self.jetstream, self.tenant = connection, connection.jetstream(), tenant
        # The dot after a tenant stays bare, so that the permission retain.acme.> covers it.
        self.prefix = prefix.removesuffix(".") + "." + (escape(tenant) + "." if tenant else "")

    async def __call__(self, bank: str, event_id: str, body: bytes, timeout: float) -> int:
        """Return the message's place in the stream, once the broker has it."""
        if len(body) + _HEADER_BYTES > self.connection.max_payload:
            raise RetaindError("too_large", "the message is larger than NATS takes: send less at a time")
        subject = self.prefix + escape(bank)
        # The broker compares these ids across all banks, so the bank is part of one.
        name = f"{self.tenant}.{bank}" if self.tenant else bank
        headers = _UNMAPPED | {"Nats-Msg-Id": hashlib.sha256(f"{name}\0{event_id}".encode()).hexdigest()}
        try:
            ack = await self.jetstream.publish(subject, body, timeout, headers=headers)
            if ack.duplicate:
                # Only a worker can tell a repeat from a conflict, or from an event since forgotten.
                ack = await self.jetstream.publish(subject, body, timeout, headers=dict(_UNMAPPED))
        except Error as error:
            raise RetaindError("unavailable", f"NATS did not confirm the message on {subject}: {error}") from error
        return ack.seq
