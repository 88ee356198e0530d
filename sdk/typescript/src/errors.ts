import type { Failure, Receipt } from "./types.js";

/** A call failed. The code is stable, and status is the HTTP status, if there was an answer. */
export class RetaindError extends Error {
  override name = "RetaindError";

  constructor(
    readonly code: string,
    message: string,
    readonly status?: number,
    readonly retryAfterMs = 0,
  ) {
    super(`${code}: ${message}`);
  }

  /** Whether the same call may succeed later. */
  get transient(): boolean {
    if (this.status === undefined) return this.code === "unavailable" || this.code === "timeout";
    return this.status === 429 || this.status >= 500;
  }
}

/** Some events were rejected or given up. The receipt's other events are remembered. */
export class EventError extends RetaindError {
  override name = "EventError";

  constructor(
    readonly failures: Failure[],
    readonly receipt: Receipt,
  ) {
    const [{ id, cause, error } = { cause: "rejected", error: "" }, ...others] = failures;
    const more = others.length > 0 ? ` (and ${String(others.length)} more)` : "";
    super(cause, `event ${JSON.stringify(id)}: ${error}${more}`);
  }

  override get transient(): boolean {
    return false;
  }
}

export function isTransient(error: unknown): error is RetaindError {
  return error instanceof RetaindError && error.transient;
}
