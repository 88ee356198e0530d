import type { Message } from "./encoding.js";
import { isTransient } from "./errors.js";

const maxUnsent = 1000;

/** Sends the exchanges of chats, and holds them while retaind is down. */
export class Outbox {
  #unsent: { bank: string; message: Message }[] = [];

  constructor(private readonly publish: (bank: string, message: Message, timeoutMs: number) => Promise<unknown>) {}

  /** Sends a message, after any that an outage has held back. It never throws. */
  async send(bank: string, message: Message, timeoutMs: number, warn: (warning: string) => void): Promise<void> {
    if (this.#unsent.push({ bank, message }) > maxUnsent) {
      warn(`retaind: ${String(maxUnsent)} exchanges are unsent, so the oldest is dropped`);
      this.#unsent.shift();
    }
    const deadline = performance.now() + timeoutMs;
    while (performance.now() < deadline) {
      const exchange = this.#unsent.shift(); // Taken out, so that no other chat sends it too.
      if (!exchange) return;
      try {
        await this.publish(exchange.bank, exchange.message, timeoutMs);
      } catch (error) {
        if (isTransient(error)) {
          this.#unsent.unshift(exchange);
          warn(`retaind: the exchange will be sent with the next one: ${error.message}`);
          return;
        }
        warn(`retaind: an exchange was refused: ${String(error)}`);
      }
    }
  }

  /** Keeps the next chat from bringing back what is being forgotten. */
  drop(bank: string, documentId?: string): void {
    this.#unsent = this.#unsent.filter(
      (exchange) => exchange.bank !== bank || (documentId !== undefined && documentId !== exchange.message.document_id),
    );
  }
}
