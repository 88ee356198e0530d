import { createHash } from "node:crypto";

import { escape } from "./encoding.js";
import { RetaindError } from "./errors.js";

/** The part of @nats-io/jetstream's client that retaind uses. */
export interface JetStream {
  publish(
    subject: string,
    body: string,
    options?: { msgID?: string; headers?: object; timeout?: number },
  ): Promise<{ seq: number; duplicate: boolean }>;
}

/** Gives the message's place in the stream, once the broker has it. */
export type Publish = (bank: string, id: string, body: string, timeoutMs: number) => Promise<number>;

export function publisher(jetstream: JetStream, subjectPrefix: string, tenant: string): Publish {
  // The dot after a tenant stays bare, so that the permission retain.acme.> covers it.
  const prefix = subjectPrefix.replace(/\.?$/, ".") + (tenant && escape(tenant) + ".");
  return async (bank, id, body, timeout) => {
    const subject = prefix + escape(bank);
    // The broker compares these ids across all banks, so the bank is part of one.
    const msgID = createHash("sha256").update(`${tenant && tenant + "."}${bank}\0${id}`).digest("hex");
    const unmapped = await loadHeaders();
    try {
      const ack = await jetstream.publish(subject, body, { msgID, headers: unmapped(), timeout });
      // Only a worker can tell a repeat from a conflict, or from an event since forgotten.
      return (ack.duplicate ? await jetstream.publish(subject, body, { headers: unmapped(), timeout }) : ack).seq;
    } catch (error) {
      const reason = String(error);
      const code = /max_payload|size exceeds/.test(reason) ? "too_large" : "unavailable";
      throw new RetaindError(code, `NATS did not confirm the message on ${subject}: ${reason}`);
    }
  };
}

/**
 * Gives a maker of the headers that keep a worker from applying RETAIND_SOURCE_MAP. Each publish
 * needs its own, since NATS adds the message's id to them.
 */
async function loadHeaders(): Promise<() => object> {
  try {
    // Those who use only HTTP don't have this package.
    const { headers } = await import("@nats-io/transport-node");
    return () => {
      const unmapped = headers();
      unmapped.set("Retaind-Unmapped", "1");
      return unmapped;
    };
  } catch (cause) {
    throw new TypeError("to publish on NATS, install @nats-io/transport-node", { cause });
  }
}
