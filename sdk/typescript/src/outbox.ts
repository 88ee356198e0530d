import type { Message } from "./encoding.js";
import { isTransient } from "./errors.js";

const maxUnsent = 1000;

/** Sends the exchanges of chats, and holds them while retaind is down. */
export class Outbox {
  readonly #unsent = new Set<{ bank: string; message: Message }>();

  constructor(private readonly publish: (bank: string, message: Message, timeoutMs: number) => Promise<unknown>) {}

  /** Sends a message, after any that an outage has held back. It never throws. */
  async send(bank: string, message: Message, timeoutMs: number, warn: (warning: string) => void): Promise<void> {
    const [oldest] = this.#unsent.add({ bank, message });
    if (oldest && this.#unsent.size > maxUnsent) {
      warn(`retaind: ${String(maxUnsent)} exchanges are unsent, so the oldest is dropped`);
      this.#unsent.delete(oldest);
    }
    const deadline = performance.now() + timeoutMs;
    // Two chats at once may send the same exchange. A repeat does no harm.
    for (const exchange of this.#unsent) {
      try {
        await this.publish(exchange.bank, exchange.message, timeoutMs);
      } catch (error) {
        if (isTransient(error)) {
          warn(`retaind: the exchange will be sent with the next one: ${error.message}`);
          return;
        }
        warn(`retaind: an exchange was refused: ${String(error)}`);
      }
      this.#unsent.delete(exchange);
      if (performance.now() >= deadline) return;
    }
  }

  /** Keeps the next chat from bringing back what is being forgotten. */
  drop(bank: string, documentId?: string): void {
    for (const exchange of this.#unsent) {
      if (exchange.bank === bank && (documentId === undefined || documentId === exchange.message.document_id)) {
        this.#unsent.delete(exchange);
      }
    }
  }
}
