import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { describe, it } from "node:test";

import { newClient, stored } from "./worker.js";

interface Turn {
  role: string;
  content: unknown;
}

const patient = { timeoutMs: 60_000 };
const user = (content: unknown): Turn => ({ role: "user", content });

/** A model that keeps its prompts, and always gives the same reply. */
function newModel(): { prompts: Turn[][]; create: (request: { messages: Turn[] }) => unknown } {
  const prompts: Turn[][] = [];
  return {
    prompts,
    create: ({ messages }) => {
      prompts.push(messages);
      return { choices: [{ message: { content: "Noted." } }] };
    },
  };
}

await describe("a chat with memory", { concurrency: true, timeout: 240_000 }, () => {
  void it("retains each turn once, and adds what is remembered to the system prompt", async () => {
    const { memory } = newClient();
    const model = newModel();
    const chat = memory.withMemory("ana", model, patient);
    const history = [{ role: "system", content: "Be brief." }, user([{ type: "text", text: "I keep bees." }, { type: "image_url" }])];
    await chat({ messages: history });
    assert.deepEqual(await stored(memory, "ana"), ["I keep bees.", "Noted."]);
    await chat({ messages: [...history, { role: "assistant", content: null }, { role: "tool", content: "42" }] });
    assert.deepEqual(await stored(memory, "ana"), ["I keep bees.", "Noted.", "Noted."]);
    assert.match(model.prompts[1][0].content as string, /^Be brief\.\n\n.*<retaind-memory>.*bees/s);
    assert.equal(history[0].content, "Be brief.");
  });

  void it("retains a streamed reply when it ends", async () => {
    const { memory } = newClient();
    const chunks = [{ choices: [{ delta: { content: "No" } }] }, { choices: [{ delta: { content: "ted." } }] }, { choices: [] }];
    const model: { create: (request: object) => AsyncIterable<unknown> } = { create: () => Readable.from(chunks) };
    const seen = [];
    for await (const chunk of await memory.withMemory("ana", model, patient)({ messages: [user("Hi.")], stream: true })) seen.push(chunk);
    assert.deepEqual(seen, chunks);
    assert.deepEqual(await stored(memory, "ana"), ["Hi.", "Noted."]);
  });

  void it("sends each exchange once when chats run at the same time", async () => {
    const retained: unknown[] = [];
    const { memory } = newClient({
      fetch: (url, request) => {
        if (!(url as string).endsWith("/retain")) return Promise.resolve(Response.json({ text: "" })); // Keeps the chats in step.
        retained.push(request?.body);
        return fetch(url, request);
      },
    });
    const chat = memory.withMemory("ana", newModel(), patient);
    await Promise.all(Array.from({ length: 5 }, () => chat({ messages: [user("Hi.")] })));
    assert.deepEqual([retained.length, new Set(retained).size], [5, 5]);
  });

  void it("goes on during an outage, and afterwards sends all but what was forgotten", async () => {
    let down = true;
    const { memory } = newClient({ fetch: (url, request) => (down ? Promise.reject(new Error("refused")) : fetch(url, request)) });
    const warnings: string[] = [];
    const chat = (bank: string, content: string): Promise<unknown> =>
      memory.withMemory(bank, newModel(), { ...patient, warn: (warning) => warnings.push(warning) })({ messages: [user(content)] });
    await chat("ana", "One.");
    await chat("bob", "Secret.");
    assert.equal(warnings.length, 4);
    down = false;
    await memory.forgetBank("bob");
    await chat("ana", "Two.");
    assert.deepEqual(await stored(memory, "ana"), ["Noted.", "Noted.", "One.", "Two."]);
    assert.deepEqual(await stored(memory, "bob"), []);
  });

  void it("goes on if retaind never answers", async (t) => {
    const silent = createServer().listen(0, "127.0.0.1");
    t.after(() => {
      silent.close().closeAllConnections();
    });
    await once(silent, "listening");
    const { memory } = newClient({ url: `http://127.0.0.1:${String((silent.address() as AddressInfo).port)}` });
    const model = newModel();
    const warnings: string[] = [];
    await memory.withMemory("ana", model, { timeoutMs: 50, warn: (warning) => warnings.push(warning) })({ messages: [user("Hi.")] });
    assert.deepEqual(model.prompts, [[user("Hi.")]]);
    assert.match(warnings[0], /without memory.*took too long/);
  });
});
