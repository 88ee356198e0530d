import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { messageId, subject } from "./retain.js";

type Vector = Record<"bank" | "id" | "subject" | "message_id", string> & { tenant?: string };

await test("subjects and message ids match the vectors", (): void => {
  const vectors = JSON.parse(readFileSync(new URL("../../vectors.json", import.meta.url), "utf8")) as Vector[];
  assert.ok(vectors.length > 0);
  for (const vector of vectors) {
    assert.equal(subject(vector.bank, vector.tenant), vector.subject);
    assert.equal(messageId(vector.bank, vector.id, vector.tenant), vector.message_id);
  }
});
