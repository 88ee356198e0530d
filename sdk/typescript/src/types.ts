// What the calls take and give. Field names are those of the HTTP API.

/** The optional fields of an event. */
export interface Fields {
  id?: string;
  role?: string;
  name?: string;
  timestamp?: Date | string;
  context?: string;
  document_id?: string;
  update_mode?: "append" | "replace";
  tags?: string[];
  metadata?: Record<string, unknown>;
  flush?: boolean;
}

/** One thing to remember. */
export interface RetainEvent extends Fields {
  content: string;
}

/** What one retain has published. Give it to wait. */
export interface Receipt {
  bank: string;
  ids: string[];
  sequence: number;
  /** The JSON of each event, by which wait tells it from an earlier one with the same id. */
  sent: string[];
}

/** Why an event is not remembered. The cause is a stable code, such as "id_conflict". */
export interface Failure {
  id?: string;
  cause: string;
  error: string;
}

export interface ContextQuery {
  tags?: string[];
  max_tokens?: number;
}

export interface RecallQuery extends ContextQuery {
  /** Without it, observations and facts are searched. */
  types?: ("observation" | "fact" | "event")[];
  limit?: number;
  since?: Date | string;
  until?: Date | string;
}

/** One thing that a bank remembers. */
export interface Memory {
  id: number;
  type: "observation" | "fact" | "event" | "mental_model";
  text: string;
  time: string;
  speaker?: string;
  tags?: string[];
  outdated?: boolean;
  score: number;
  sources: { event_id: string; document_id?: string; time: string }[];
  source_count: number;
}

/** A text, and the memories behind it. */
export interface Answer {
  text: string;
  items: Memory[];
}

/** How much was deleted. */
export interface Forgotten {
  events: number;
  facts: number;
  observations: number;
}

/** Something that retaind has done. It may arrive twice, under the same id. */
export interface Outcome {
  id: string;
  type: string;
  bank_id: string;
  time: string;
  data: Record<string, unknown>;
}

export interface OutcomeQuery {
  /** Without it, the outcomes of all banks. */
  bank?: string;
  /** The next of an earlier page. Without it, start from now, and with 0 from the oldest outcome that is kept. */
  after?: number;
  limit?: number;
  /** How many seconds to wait for the first outcome. */
  wait?: number;
  signal?: AbortSignal;
}

/** Some outcomes. Pass next as after to get those that follow. */
export interface OutcomePage {
  items: Outcome[];
  next: number;
}

/** A new key. Its secret, key, is never shown again. */
export interface Key {
  id: string;
  key: string;
}
