import type { Fields, RetainEvent } from "./types.js";

/** The body of a retain. */
export interface Message extends Fields {
  id: string;
  content?: string;
  items?: (RetainEvent & { id: string })[];
  messages?: readonly object[];
}

/** Makes a message in which every event has an id. */
export function messageOf(content: string | readonly RetainEvent[], fields: Fields): Message {
  const id = idOr(fields.id, crypto.randomUUID());
  if (typeof content === "string") return { ...fields, id, content };
  if (!(content.length > 0 && content.every((event: unknown) => typeof event === "object"))) {
    throw new TypeError("the content must be a string, or a list of one or more events");
  }
  return { ...fields, id, items: content.map((event, i) => ({ ...event, id: idOr(event.id, `${id}#${String(i)}`) })) };
}

/** A worker takes an empty id for none. */
export function idOr(id: string | undefined, made: string): string {
  return id?.trim() ? id : made;
}

/** Percent-encodes a name as one token of a subject. */
export function escape(name: unknown): string {
  if (typeof name !== "string" || name === "") {
    throw new TypeError(`a bank or an id must be a string that is not empty, not ${JSON.stringify(name)}`);
  }
  return encodeURIComponent(name).replace(/[.!~*'()]/g, (c) => "%" + c.charCodeAt(0).toString(16).toUpperCase());
}

/** Percent-encodes a name as one segment of a path. */
export function segment(name: string): string {
  // Even encoded, fetch resolves these, and would turn the deletion of a document into that of its bank.
  if (name === "." || name === "..") throw new TypeError(`fetch can't put the name "${name}" in a URL`);
  return escape(name);
}
