import { setTimeout as sleep } from "node:timers/promises";

import { segment } from "./encoding.js";
import { EventError, isTransient, RetaindError } from "./errors.js";
import { backoff, type Transport } from "./transport.js";
import type { Failure, Receipt } from "./types.js";

interface StoredEvent {
  id: string;
  state: string;
  content?: string;
  extraction?: string;
  cause?: string;
  error?: string;
  duplicate_of?: string;
}

/** Waits for the events of one receipt. */
export class Waiter {
  constructor(
    private readonly transport: Transport,
    private readonly bankPath: string,
    private readonly deadline: number,
    private readonly requestTimeoutMs: number,
  ) {}

  async wait(receipt: Receipt): Promise<void> {
    // Until the message is stored, looking up an id could find an earlier event that has the same one.
    await this.poll<{ stored_through: number }>("GET", "", (status) => status.stored_through >= receipt.sequence);
    // A publisher on NATS may have a key that only reads.
    await this.poll("POST", "/flush").catch(unless(403));
    const conflicts = await this.conflicts(receipt);
    const failures: Failure[] = [];
    for (const id of receipt.ids) {
      const event = conflicts.get(id) ?? (await this.settled(id));
      if (event.state === "rejected" || event.extraction === "gave_up") {
        failures.push({ id, cause: event.cause ?? "", error: event.error ?? "" });
      }
    }
    if (failures.length > 0) throw new EventError(failures, receipt);
  }

  /** Gives an event once it is no longer pending. For a duplicate, it gives the original. */
  private async settled(id: string): Promise<StoredEvent> {
    const event = await this.poll<StoredEvent>("GET", "/events/" + segment(id), (e) => e.state !== "pending").catch(unless(404));
    if (!event) return { id, state: "rejected", cause: "not_found", error: "it was forgotten, or never stored" };
    return event.duplicate_of && event.duplicate_of !== id ? this.settled(event.duplicate_of) : event;
  }

  /** Finds the events whose id was taken. They are matched by body, since the id finds the earlier event. */
  private async conflicts(receipt: Receipt): Promise<Map<string, StoredEvent>> {
    const found = new Map<string, StoredEvent>();
    const query = new URLSearchParams({ state: "rejected", cause: "id_conflict" });
    for (;;) {
      const page = await this.poll<{ items: StoredEvent[]; next: string }>("GET", `/events?${query.toString()}`);
      for (const event of page.items) {
        if (receipt.sent.includes(event.content ?? "")) found.set(event.id, event);
      }
      if (!page.next) return found;
      query.set("cursor", page.next);
    }
  }

  /** Repeats a request until its answer is done, through any outage. */
  private async poll<T>(method: string, route: string, done: (answer: T) => boolean = () => true): Promise<T> {
    for (let attempt = 0; ; attempt++) {
      const timeoutMs = Math.min(this.requestTimeoutMs, Math.max(this.deadline - performance.now(), 1000));
      let reason = "the events are still pending";
      try {
        const answer = await this.transport.send<T>(method, this.bankPath + route, undefined, timeoutMs);
        if (done(answer)) return answer;
      } catch (error) {
        if (!isTransient(error)) throw error;
        reason = error.message;
      }
      if (performance.now() >= this.deadline) {
        throw new RetaindError("timeout", `the wait is over, and nothing is lost: ${reason}`);
      }
      await sleep(backoff(attempt, 20, 1000));
    }
  }
}

/** Makes a handler that throws every error but an answer with this status. */
function unless(status: number): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof RetaindError && error.status === status) return undefined;
    throw error;
  };
}
