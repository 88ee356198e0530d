export type { ChatOptions, Completions, WithMemory } from "./chat.js";
export { Client, type ClientOptions } from "./client.js";
export { EventError, RetaindError } from "./errors.js";
export type { JetStream } from "./nats.js";
export type * from "./types.js";
