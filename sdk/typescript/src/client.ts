import { type ChatOptions, type Completions, type WithMemory, wrap } from "./chat.js";
import { escape, idOr, type Message, messageOf, segment } from "./encoding.js";
import { EventError } from "./errors.js";
import { type JetStream, type Publish, publisher } from "./nats.js";
import { Outbox } from "./outbox.js";
import { retry, Transport } from "./transport.js";
import type * as api from "./types.js";
import { Waiter } from "./wait.js";

export interface ClientOptions {
  /** The default is RETAIND_URL, or else http://127.0.0.1:8377. */
  url?: string;
  /** A key, or the workers' token. The default is RETAIND_API_TOKEN. */
  token?: string;
  /** With "acme", the bank "ana" means "acme.ana". The default is RETAIND_TENANT. */
  tenant?: string;
  /** For each try. The default is 30,000. */
  timeoutMs?: number;
  /** How often a call is repeated after a transient failure. The default is 3. */
  retries?: number;
  fetch?: typeof fetch;
  /** Publishes events on JetStream, which needs no worker to be up. */
  jetstream?: JetStream;
  /** What comes before the bank in a subject. The default is "retain.". */
  subjectPrefix?: string;
}

/** A worker allows a change or a model call this long. */
const slowTimeoutMs = 300_000;
const followSeconds = 20;

/** A client of retaind. It holds no connection of its own, so there is nothing to close. */
export class Client {
  readonly #transport: Transport;
  readonly #tenant: string;
  readonly #timeoutMs: number;
  readonly #retries: number;
  readonly #publish?: Publish;
  readonly #outbox = new Outbox((bank, message, timeoutMs) => this.#send(bank, message, timeoutMs));

  constructor(options: ClientOptions = {}) {
    const { RETAIND_URL = "", RETAIND_API_TOKEN = "", RETAIND_TENANT = "" } = process.env;
    const url = (options.url ?? RETAIND_URL) || "http://127.0.0.1:8377";
    this.#transport = new Transport(url, (options.token ?? RETAIND_API_TOKEN).trim(), options.fetch ?? fetch);
    this.#tenant = options.tenant ?? RETAIND_TENANT;
    if (this.#tenant.includes(".")) throw new TypeError("a tenant's name has no dot");
    this.#timeoutMs = options.timeoutMs ?? 30_000;
    this.#retries = options.retries ?? 3;
    this.#publish = options.jetstream && publisher(options.jetstream, options.subjectPrefix ?? "retain.", this.#tenant);
  }

  /**
   * Remembers a text, or a list of events that inherit the fields, and resolves once NATS has stored it. Ids are
   * made before the first try, so the retries can't store anything twice. Give an id if you may repeat the call.
   */
  async retain(bank: string, content: string | readonly api.RetainEvent[], fields: api.Fields = {}): Promise<api.Receipt> {
    const message = messageOf(content, fields);
    return retry(() => this.#send(bank, message, this.#timeoutMs), this.#retries);
  }

  /** Remembers the turns of a chat. With a document_id, a history that is sent again adds only its new turns. */
  async retainConversation(bank: string, messages: readonly object[], fields: api.Fields = {}): Promise<api.Receipt> {
    const message = { ...fields, id: idOr(fields.id, crypto.randomUUID()), messages: [...messages] };
    return retry(() => this.#send(bank, message, this.#timeoutMs), this.#retries);
  }

  /** Ends the bank's wait to batch, as at the end of a conversation. It resolves before the work is done. */
  async flush(bank: string): Promise<void> {
    await this.#call("POST", this.#path(bank, "flush"));
  }

  /** Flushes, and resolves once the receipt's facts can be recalled. It throws an EventError if some never will. */
  async wait(receipt: api.Receipt, { timeoutMs = 120_000 } = {}): Promise<void> {
    await new Waiter(this.#transport, this.#path(receipt.bank), performance.now() + timeoutMs, this.#timeoutMs).wait(receipt);
  }

  /** Searches a bank, best first. */
  async recall(bank: string, q = "", query: api.RecallQuery = {}): Promise<api.Memory[]> {
    return (await this.#call<{ items: api.Memory[] }>("POST", this.#path(bank, "recall"), { ...query, q })).items;
  }

  /** Gives what a bank remembers as a block for a system prompt. Its text is empty if there is nothing. */
  async context(bank: string, q = "", query: api.ContextQuery = {}): Promise<api.Answer> {
    return this.#call("POST", this.#path(bank, "context"), { ...query, q });
  }

  /** Has retaind's model answer a question from memory. That costs a model call, so it is tried once. */
  async reflect(bank: string, q: string, query: { tags?: string[] } = {}): Promise<api.Answer> {
    return this.#once("POST", this.#path(bank, "reflect"), { ...query, q });
  }

  /** Deletes all that a bank holds. */
  async forgetBank(bank: string): Promise<api.Forgotten> {
    this.#outbox.drop(bank);
    return this.#once("DELETE", this.#path(bank));
  }

  /** Deletes a document, and what was learned from it. */
  async forgetDocument(bank: string, id: string): Promise<api.Forgotten> {
    const path = this.#path(bank, "documents", id);
    this.#outbox.drop(bank, id);
    return this.#once("DELETE", path);
  }

  /** Deletes an event, and what was learned from it. It stays deleted if it is sent again. */
  async forgetEvent(bank: string, id: string): Promise<api.Forgotten> {
    return this.#once("DELETE", this.#path(bank, "events", id));
  }

  /** Deletes a fact, the text that it came from, and what was learned from it. */
  async forgetFact(bank: string, id: number): Promise<api.Forgotten> {
    return this.#once("DELETE", this.#path(bank, "facts", String(id)));
  }

  /** Deletes an observation, and each of its facts. */
  async forgetObservation(bank: string, id: number): Promise<api.Forgotten> {
    return this.#once("DELETE", this.#path(bank, "observations", String(id)));
  }

  /** Gives the outcomes after a position. */
  async outcomes({ bank, after, limit = 100, wait = 0, signal }: api.OutcomeQuery = {}): Promise<api.OutcomePage> {
    const query = new URLSearchParams({ limit: String(limit), wait: String(wait) });
    if (after !== undefined) query.set("after", String(after));
    if (bank === undefined && this.#tenant) query.set("tenant", this.#tenant);
    const path = `${bank === undefined ? "/v1/outcomes" : this.#path(bank, "outcomes")}?${query.toString()}`;
    return retry(() => this.#transport.send("GET", path, undefined, this.#timeoutMs + wait * 1000, signal), this.#retries, signal);
  }

  /** Yields outcomes as they come, through any outage, until the signal aborts it. */
  async *follow({ bank, after, signal }: Pick<api.OutcomeQuery, "bank" | "after" | "signal"> = {}): AsyncGenerator<api.Outcome> {
    for (;;) {
      const wait = after === undefined ? 0 : followSeconds; // Get a position first, so that a retry skips nothing.
      const page = await retry(() => this.outcomes({ bank, after, wait, signal }), Infinity, signal);
      yield* page.items;
      after = page.next;
    }
  }

  /** Makes a key that opens one bank, such as for one user's agent. */
  async createKey(bank: string, access: "read" | "write" | "admin"): Promise<api.Key> {
    return this.#once("POST", "/v1/keys", { bank: this.#fullName(bank), access });
  }

  /** Ends a key, on every worker within five seconds. */
  async revokeKey(id: string): Promise<void> {
    await this.#once("DELETE", "/v1/keys/" + segment(id));
  }

  /**
   * Gives the create of something like new OpenAI().chat.completions, made to read and add to a bank.
   * If retaind is down, the chat goes on without memory, with a warning.
   */
  withMemory<C extends Completions>(bank: string, completions: C, options: ChatOptions = {}): WithMemory<C["create"]> {
    const { document_id, tags, max_tokens, timeoutMs = 5000, warn = console.warn } = options;
    const path = this.#path(bank, "context");
    return wrap(completions, {
      context: (q) =>
        this.#transport.send<api.Answer>("POST", path, { q, tags, max_tokens }, timeoutMs).then(
          (answer) => answer.text,
          (error: unknown) => {
            warn(`retaind: the chat goes on without memory: ${String(error)}`);
            return "";
          },
        ),
      retain: (turns) => this.#outbox.send(bank, messageOf(turns, { document_id, tags }), timeoutMs, warn),
    }) as WithMemory<C["create"]>;
  }

  /** Tries once to publish a message. A conversation goes over HTTP, because a worker names its turns. */
  async #send(bank: string, message: Message, timeoutMs: number): Promise<api.Receipt> {
    const sent = (message.items ?? message.messages ?? [message]).map((part) => JSON.stringify(part));
    if (this.#publish && !message.messages) {
      const sequence = await this.#publish(bank, message.id, JSON.stringify(message), timeoutMs);
      return { bank, ids: (message.items ?? [message]).map((event) => event.id), sequence, sent };
    }
    type Retained = Pick<api.Receipt, "ids" | "sequence"> & { rejected: api.Failure[] };
    const { ids, sequence, rejected } = await this.#transport.send<Retained>("POST", this.#path(bank, "retain"), message, timeoutMs);
    const receipt = { bank, ids, sequence, sent };
    if (rejected.length > 0) throw new EventError(rejected, receipt);
    return receipt;
  }

  #call<T>(method: string, path: string, body?: object): Promise<T> {
    return retry(() => this.#transport.send<T>(method, path, body, this.#timeoutMs), this.#retries);
  }

  #once<T>(method: string, path: string, body?: object): Promise<T> {
    return this.#transport.send<T>(method, path, body, Math.max(this.#timeoutMs, slowTimeoutMs));
  }

  #fullName(bank: string): string {
    escape(bank); // With a tenant before it, an empty name would pass.
    return this.#tenant ? `${this.#tenant}.${bank}` : bank;
  }

  #path(bank: string, ...route: string[]): string {
    return "/v1/banks/" + [this.#fullName(bank), ...route].map(segment).join("/");
  }
}
