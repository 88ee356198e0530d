import { createHash } from "node:crypto";

import type { JetStreamClient } from "@nats-io/jetstream";

export interface RetainEvent {
  id: string;
  content: string;
  role?: string;
  timestamp?: Date;
  document_id?: string;
  tags?: string[];
}

/** Percent-encodes a name into one token. encodeURIComponent alone would leave "." and "*". */
function encode(name: string): string {
  const escape = (c: string): string => "%" + c.charCodeAt(0).toString(16).toUpperCase();
  return encodeURIComponent(name).replace(/[.!~*'()]/g, escape);
}

/** Leaves the dot after a tenant bare, so that the permission retain.acme.> covers it. */
export function subject(bank: string, tenant?: string): string {
  if (tenant?.includes(".")) {
    throw new Error("a tenant's name has no dot");
  }
  return tenant ? `retain.${encode(tenant)}.${encode(bank)}` : `retain.${encode(bank)}`;
}

/** Covers the bank too, because the broker compares these ids across all banks. */
export function messageId(bank: string, id: string, tenant?: string): string {
  const name = tenant ? `${tenant}.${bank}` : bank;
  return createHash("sha256").update(`${name}\0${id}`).digest("hex");
}

/** Resolves once the broker has the event. After an error, calling again is safe. */
export async function retain(js: JetStreamClient, bank: string, event: RetainEvent, tenant?: string): Promise<void> {
  const body = JSON.stringify(event);
  const ack = await js.publish(subject(bank, tenant), body, { msgID: messageId(bank, event.id, tenant) });
  if (ack.duplicate) {
    // Only retaind can tell a repeat from a conflict, or from an event since forgotten.
    await js.publish(subject(bank, tenant), body);
  }
}
