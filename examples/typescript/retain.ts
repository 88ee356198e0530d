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

/** Percent-encodes the bank into one token. encodeURIComponent alone would leave "." and "*". */
export function subject(bank: string): string {
  const escape = (c: string): string => "%" + c.charCodeAt(0).toString(16).toUpperCase();
  return "retain." + encodeURIComponent(bank).replace(/[.!~*'()]/g, escape);
}

/** Covers the bank too, because the broker compares these ids across all banks. */
export function messageId(bank: string, id: string): string {
  return createHash("sha256").update(`${bank}\0${id}`).digest("hex");
}

/** Resolves once the broker has the event. After an error, calling again is safe. */
export async function retain(js: JetStreamClient, bank: string, event: RetainEvent): Promise<void> {
  const body = JSON.stringify(event);
  const ack = await js.publish(subject(bank), body, { msgID: messageId(bank, event.id) });
  if (ack.duplicate) {
    // Only retaind can tell a repeat from a conflict, or from an event since forgotten.
    await js.publish(subject(bank), body);
  }
}
