// The tests run against the worker that examples/check starts.

import assert from "node:assert/strict";

import { Client, type ClientOptions } from "retaind";

export function setting(name: string): string {
  const value = process.env[name];
  assert.ok(value, `${name} is not set: run examples/check`);
  return value;
}

/** A client of a tenant that no other test has. */
export function newClient(options: ClientOptions = {}): { memory: Client; tenant: string } {
  const tenant = crypto.randomUUID();
  return { memory: new Client({ url: setting("RETAIND_URL"), tenant, ...options }), tenant };
}

/** Gives the texts of a bank's events, sorted, once all that was sent to it is stored. */
export async function stored(memory: Client, bank: string): Promise<string[]> {
  await memory.wait(await memory.retain(bank, "Marker.", { id: "marker" }));
  const events = await memory.recall(bank, "", { types: ["event"], limit: 100 });
  return events.map((event) => event.text).filter((text) => text !== "Marker.").sort();
}
