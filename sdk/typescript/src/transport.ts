import { setTimeout as sleep } from "node:timers/promises";

import { isTransient, RetaindError } from "./errors.js";

export function backoff(attempt: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** attempt, longestMs) * (0.5 + Math.random() / 2);
}

/** Makes a call, and repeats it after each transient failure, up to retries times. */
export async function retry<T>(call: () => Promise<T>, retries: number, signal?: AbortSignal): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await call();
    } catch (error) {
      if (!isTransient(error) || attempt >= retries) throw error;
      await sleep(Math.max(backoff(attempt, 500, 10_000), Math.min(error.retryAfterMs, 30_000)), null, { signal });
    }
  }
}

export class Transport {
  readonly #url: string;
  readonly #headers: Record<string, string> = { "Content-Type": "application/json" };
  readonly #fetch: typeof fetch;

  constructor(url: string, token: string, send: typeof fetch) {
    // The errors of fetch itself would quote a password or the token.
    if (!/^https?:\/\/[^/@]+(\/|$)/.test(url) || !URL.canParse(url)) {
      throw new TypeError("the URL must look like http://127.0.0.1:8377");
    }
    if (/[^ -~]/.test(token)) throw new TypeError("the token must be one line of ASCII");
    if (token) this.#headers.Authorization = `Bearer ${token}`;
    this.#url = url.replace(/\/+$/, "");
    this.#fetch = send;
  }

  /** Makes one request, and gives the JSON of its answer. */
  async send<T>(method: string, path: string, body: object | undefined, timeoutMs: number, signal?: AbortSignal): Promise<T> {
    const timeout = AbortSignal.timeout(Math.ceil(timeoutMs));
    const request: RequestInit = {
      method,
      headers: this.#headers,
      body: JSON.stringify(body),
      redirect: "manual",
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    };
    let response: Response, text: string;
    try {
      response = await this.#fetch.call(undefined, this.#url + path, request);
      text = await response.text();
    } catch (error) {
      signal?.throwIfAborted();
      const reason = timeout.aborted ? "it took too long" : String((error as Error).cause ?? error);
      throw new RetaindError("unavailable", `no answer from retaind at ${new URL(this.#url).host}: ${reason}`);
    }
    const answer = parse(response.status === 204 ? "{}" : text);
    if (response.ok && answer) return answer as T;
    throw new RetaindError(
      answer?.error?.code ?? "bad_answer",
      answer?.error?.message ?? `the answer, with status ${String(response.status)}, is not retaind's: check the URL and any proxy`,
      response.status,
      Number(response.headers.get("Retry-After")) * 1000 || 0,
    );
  }
}

function parse(text: string): { error?: { code?: string; message?: string } } | null {
  try {
    const answer: unknown = JSON.parse(text);
    return typeof answer === "object" ? answer : null;
  } catch {
    return null;
  }
}
