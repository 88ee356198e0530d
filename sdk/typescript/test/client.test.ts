import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";

import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { Client, EventError } from "retaind";

import { newClient, setting, stored } from "./worker.js";

await describe("the client", { concurrency: true, timeout: 240_000 }, () => {
  void it("recalls, explains and forgets what it retains", async () => {
    const { memory, tenant } = newClient();
    const bank = "ann.lee/é ?#%41";
    await memory.wait(await memory.retain(bank, "I moved to Lisbon.", { id: "a/1", name: "Ana", tags: ["home"], timestamp: new Date(1e12) }));
    await memory.wait(await memory.retainConversation(bank, [{ role: "user", content: "I keep bees." }], { document_id: "chat/1" }));
    await memory.flush(bank);

    const [fact] = await memory.recall(bank, "Lisbon", { types: ["fact"], tags: ["home"], until: new Date(2e12) });
    assert.deepEqual(fact.sources, [{ event_id: "a/1", time: "2001-09-09T01:46:40Z" }]);
    assert.match((await memory.context(bank, "bees")).text, /^<retaind-memory>.*bees/s);
    assert.match((await memory.reflect(bank, "Who moved to Lisbon?")).text, /Lisbon/);
    assert.equal((await memory.forgetDocument(bank, "chat/1")).events, 1);
    assert.equal((await memory.forgetFact(bank, fact.id)).facts, 1);
    assert.equal((await memory.forgetEvent(bank, "a/1")).events, 1);
    await assert.rejects(memory.forgetObservation(bank, 2 ** 40), { status: 404, code: "not_found" });
    await memory.forgetBank(bank);
    for await (const outcome of memory.follow({ after: 0 })) {
      assert.equal(outcome.bank_id, `${tenant}.${bank}`);
      if (outcome.type === "bank.deleted") break;
    }
    assert.equal((await memory.outcomes({ bank, after: 0, limit: 1 })).items.length, 1);
    await assert.rejects(memory.follow({ bank: "quiet", signal: AbortSignal.timeout(50) }).next(), { name: "TimeoutError" });
  });

  void it("sends the same ids again when an answer is lost", async () => {
    const bodies: unknown[] = [];
    const { memory } = newClient({
      fetch: async (url, request) => {
        const response = await fetch(url, request);
        if (bodies.push(request?.body) === 1) throw new Error("the connection was reset");
        return response;
      },
    });
    await memory.retain("ana", [{ content: "One." }, { content: "Two." }]);
    assert.equal(bodies[0], bodies[1]);
    assert.deepEqual(await stored(memory, "ana"), ["One.", "Two."]);
  });

  void it("names the events that are rejected, and keeps the others", async () => {
    const { memory } = newClient();
    await assert.rejects(memory.retain("ana", " "), { status: 400, code: "no_content" });
    await assert.rejects(memory.retain("ana", [{ id: "1", content: "One." }, { content: "Two.", timestamp: "soon" }]), (error) => {
      assert.ok(error instanceof EventError);
      assert.deepEqual([error.code, error.receipt.ids], ["invalid_timestamp", ["1"]]);
      return true;
    });
    await assert.rejects(memory.wait(await memory.retain("ana", "Uno.", { id: "1" })), { code: "id_conflict" });
    await assert.rejects(memory.wait(await memory.retain("ana", [{ id: "1", content: "Eins." }])), { code: "id_conflict" });
    await memory.wait(await memory.retain("ana", "One.", { id: "1" }));
  });

  void it("never lets a name reach past its place in the path", async () => {
    const { memory } = newClient();
    await memory.retain("ana", "One.");
    for (const id of ["..", ".", "", undefined]) await assert.rejects(memory.forgetDocument("ana", id as string), TypeError);
    await assert.rejects(memory.forgetBank(""), TypeError);
    assert.deepEqual(await stored(memory, "ana"), ["One."]);
    assert.throws(() => new Client({ tenant: "a.b" }), /no dot/);
    assert.throws(() => new Client({ url: "localhost:8377" }), /must look like/);
  });

  void it("holds a key to its bank and access", async () => {
    const { memory, tenant } = newClient();
    const { id, key } = await memory.createKey("ana", "read");
    const reader = new Client({ tenant, token: key });
    assert.deepEqual(await reader.recall("ana"), []);
    await assert.rejects(reader.recall("bob"), { status: 403 });
    await assert.rejects(reader.retain("ana", "One."), { status: 403 });
    await memory.revokeKey(id);
    await assert.rejects(memory.revokeKey(id), { status: 404 });
  });

  void it("matches the shared vectors on NATS, and names the same banks over HTTP", async (t) => {
    type Vector = Record<"bank" | "id" | "subject" | "message_id", string> & { tenant?: string };
    const vectors = JSON.parse(readFileSync(setting("VECTORS"), "utf8")) as Vector[];
    assert.ok(vectors.length > 0);
    const connection = await connect({ servers: setting("NATS_URL"), inboxPrefix: "_INBOX_typescript" });
    t.after(() => connection.close());
    const seen: string[][] = [];
    const unmapped = new Set<string | undefined>();
    connection.subscribe("retain.>", {
      callback: (_, message) => {
        if (!message.reply?.startsWith("_INBOX_typescript.")) return;
        unmapped.add(message.headers?.get("Retaind-Unmapped"));
        const id = message.headers?.get("Nats-Msg-Id");
        if (id) seen.push([message.subject, id]);
      },
    });
    await Promise.all(
      vectors.map(async ({ tenant = "", bank, id }) => {
        const memory = new Client({ tenant, jetstream: jetstream(connection) });
        await memory.wait(await memory.retain(bank, "Hi.", { id }));
      }),
    );
    assert.deepEqual(seen.sort(), vectors.map((vector) => [vector.subject, vector.message_id]).sort());

    const { memory } = newClient({ jetstream: jetstream(connection) });
    await memory.retain("ana", "One.", { id: "1" });
    await assert.rejects(memory.wait(await memory.retain("ana", "Uno.", { id: "1" })), { code: "id_conflict" });
    await assert.rejects(memory.retain("ana", "x".repeat(connection.info?.max_payload ?? 0)), { code: "too_large" });
    assert.deepEqual([...unmapped], ["1"]); // The conflict was sent again without its id, and has the header too.
  });
});
