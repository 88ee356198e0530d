asyncapi: 3.0.0
info:
  title: retaind
  version: "1"
  description: |
    The subjects of retaind on NATS JetStream. With RETAIND_NAMESPACE, each starts with the namespace and a dot.
    events.md has the full rules for retain events, and outcomes.md those for outcomes.
  license: { name: MIT }
defaultContentType: application/json

servers:
  dev: { host: "127.0.0.1:4222", protocol: nats, description: The server of `retaind dev`. }

operations:
  receiveEvents: { action: receive, channel: { $ref: "#/channels/retain" } }
  receiveRequests: { action: receive, channel: { $ref: "#/channels/consolidate" } }
  answerQuestions: { action: receive, channel: { $ref: "#/channels/questions" } }
  sendOutcomes: { action: send, channel: { $ref: "#/channels/outcomes" } }

channels:
  retain:
    address: retain.{bank}
    description: What is to be remembered. The stream is RETAIN.
    parameters:
      bank: { $ref: "#/components/parameters/bank" }
    messages:
      event:
        summary: One event, a conversation or a batch. A CloudEvent may wrap it.
        headers:
          type: object
          properties:
            Nats-Msg-Id: { type: string, description: Stands in for a missing id. }
            Retaind-Unmapped: { type: string, description: "With a value such as 1, RETAIND_SOURCE_MAP is not applied." }
            traceparent: { type: string, description: A W3C trace context for retaind to continue. }
        payload: { $ref: "#/components/schemas/event" }
      text:
        summary: Plain text is its own content.
        contentType: text/plain
        payload: { type: string }

  questions:
    address: retaind.api.{route}.{bank}
    description: Request and reply, on no stream. nats-requests.md has the rules.
    parameters:
      route: { enum: [recall, context] }
      bank: { $ref: "#/components/parameters/bank" }
    messages:
      question:
        summary: The body of the HTTP route of that name. The reply is that route's answer.
        payload: { type: object }

  consolidate:
    address: retaind.work.consolidate.{bank}
    description: Asks for a bank's consolidation. Duplicates collapse, and a backoff holds. The stream is RETAIND_WORK.
    parameters:
      bank: { $ref: "#/components/parameters/bank" }
    messages:
      request: { summary: The body is empty. }

  outcomes:
    address: retaind.outcome.{topic}.{result}.{bank}
    description: What happened, at least once and in no order. The stream is RETAIND_OUTCOMES. A tenant with a key or a setting also gets a copy in which the dot after its name is bare.
    parameters:
      topic: { enum: [retain, consolidation, mental_model, document, bank, event, fact, observation, observations, rebuild] }
      result: { enum: [completed, gave_up, rejected, failed, refreshed, deleted, corrected, expired, imported, withheld, changed, reset] }
      bank: { $ref: "#/components/parameters/bank" }
    messages:
      retain.completed:
        summary: Facts were extracted from these events.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: retain.completed }
            data:
              additionalProperties: false
              required: [event_ids]
              properties:
                event_ids: { $ref: "#/components/schemas/eventIds" }
      retain.gave_up:
        summary: Extraction gave up on these events, or on a part of each. They can be replayed.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: retain.gave_up }
            data:
              additionalProperties: false
              required: [event_ids, cause]
              properties:
                event_ids: { $ref: "#/components/schemas/eventIds" }
                cause: { $ref: "#/components/schemas/failureClass" }
      retain.rejected:
        summary: A message, or some of its turns or items, was no valid event. They share the cause, and the error is that of the first.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: retain.rejected }
            data:
              additionalProperties: false
              required: [event_ids, cause, error]
              properties:
                event_ids: { $ref: "#/components/schemas/eventIds" }
                cause: { type: string, description: "One of the rejection causes in events.md." }
                error: { type: string }
      consolidation.completed:
        summary: A batch of facts was folded into the bank's observations.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: consolidation.completed }
            data:
              additionalProperties: false
              required: [facts, observation_ids, created, updated, merged, superseded]
              properties:
                facts: { type: integer }
                observation_ids: { type: array, items: { type: integer } }
                created: { type: integer }
                updated: { type: integer }
                merged: { type: integer }
                superseded: { type: integer }
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }
      consolidation.failed:
        summary: One attempt failed. The facts that were not set aside will be retried.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: consolidation.failed }
            data:
              additionalProperties: false
              required: [facts, set_aside, cause, error, retries]
              properties:
                facts: { type: integer }
                set_aside: { type: integer }
                cause: { $ref: "#/components/schemas/failureClass" }
                error: { type: string }
                retries: { type: integer, description: "Retries before this attempt." }
      mental_model.refreshed:
        summary: A mental model has a new answer.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: mental_model.refreshed }
            data:
              additionalProperties: false
              required: [name, observations]
              properties:
                name: { type: string }
                observations: { type: integer, description: "How many the answer rests on." }
      mental_model.failed:
        summary: A refresh has used up its retries.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: mental_model.failed }
            data:
              additionalProperties: false
              required: [name, cause, error]
              properties:
                name: { type: string }
                cause: { $ref: "#/components/schemas/failureClass" }
                error: { type: string }
      observation.withheld:
        summary: An observation makes calls fail, and is kept out of prompts.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: observation.withheld }
            data:
              additionalProperties: false
              required: [observation_ids, cause, error]
              properties:
                observation_ids: { type: array, items: { type: integer } }
                cause: { $ref: "#/components/schemas/failureClass" }
                error: { type: string }
      observations.changed:
        summary: Observations changed, and no other outcome names them.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: observations.changed }
            data:
              additionalProperties: false
              required: [changed, removed]
              properties:
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }
      observations.reset:
        summary: Postgres may have lost changes of observations. Read them all again.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: observations.reset }
            data:
              additionalProperties: false
      document.deleted:
        summary: A document was forgotten.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: document.deleted }
            data:
              additionalProperties: false
              required: [document_id, events, facts, observations]
              properties:
                document_id: { type: string }
                events: { type: integer }
                facts: { type: integer }
                observations: { type: integer }
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }
      event.deleted:
        summary: An event was deleted.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: event.deleted }
            data:
              additionalProperties: false
              required: [event_id, events, facts, observations]
              properties:
                event_id: { type: string }
                events: { type: integer }
                facts: { type: integer }
                observations: { type: integer }
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }
      event.expired:
        summary: Some events were older than the bank's keep_for.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: event.expired }
            data:
              additionalProperties: false
              required: [events, facts, observations]
              properties:
                events: { type: integer }
                facts: { type: integer }
                observations: { type: integer }
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }
      fact.deleted:
        summary: A fact was deleted.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: fact.deleted }
            data:
              additionalProperties: false
              required: [fact_id, events, facts, observations]
              properties:
                fact_id: { type: integer }
                events: { type: integer }
                facts: { type: integer }
                observations: { type: integer }
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }
      fact.corrected:
        summary: A fact was given another text.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: fact.corrected }
            data:
              additionalProperties: false
              required: [fact_id, events, facts, observations]
              properties:
                fact_id: { type: integer }
                events: { type: integer }
                facts: { type: integer }
                observations: { type: integer }
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }
      observation.deleted:
        summary: An observation was deleted.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: observation.deleted }
            data:
              additionalProperties: false
              required: [observation_id, events, facts, observations]
              properties:
                observation_id: { type: integer }
                events: { type: integer }
                facts: { type: integer }
                observations: { type: integer }
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }
      rebuild.completed:
        summary: A bank has been derived again.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: rebuild.completed }
            data:
              additionalProperties: false
              properties:
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }
      bank.imported:
        summary: An export was imported.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: bank.imported }
            data:
              additionalProperties: false
              required: [events, facts, observations]
              properties:
                events: { type: integer }
                facts: { type: integer }
                observations: { type: integer }
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }
      bank.deleted:
        summary: A bank was forgotten.
        payload:
          allOf: [{ $ref: "#/components/schemas/outcome" }]
          properties:
            type: { const: bank.deleted }
            data:
              additionalProperties: false
              required: [events, facts, observations]
              properties:
                events: { type: integer }
                facts: { type: integer }
                observations: { type: integer }
                changed: { $ref: "#/components/schemas/changed" }
                removed: { $ref: "#/components/schemas/removed" }

components:
  parameters:
    bank:
      description: The bank's name, of at most 256 bytes, with all but A-Z, a-z, 0-9, _ and - percent-encoded.
  schemas:
    event:
      type: object
      anyOf: [{ required: [content] }, { required: [messages] }, { required: [items] }, { required: [flush] }]
      properties:
        id: { type: string, description: Makes the event idempotent within its bank. }
        content: { type: string }
        messages: { type: array, items: { type: object }, description: "Chat turns, each of which becomes an event." }
        items: { type: array, items: { type: object }, description: Events with the fields of this one. }
        bank_id: { type: string, description: Must agree with the subject. }
        role: { type: string }
        name: { type: string }
        timestamp: { type: string, description: RFC 3339. No zone means UTC. }
        context: { type: string }
        document_id: { type: string }
        update_mode: { enum: [append, replace] }
        flush: { type: boolean, description: "Ends the bank's wait to batch. A message may hold nothing else." }
        tags: { type: array, items: { type: string } }
        metadata: { type: object }
    outcome:
      type: object
      additionalProperties: false
      required: [id, type, bank_id, time, data]
      properties:
        id: { type: string, description: The same in every delivery of this outcome. }
        type: { type: string }
        bank_id: { type: string }
        time: { type: string, format: date-time }
        data: { type: object }
    changed: { type: array, maxItems: 1000, items: { type: integer }, description: "Observations that are new or have changed. Workers of v0.1 leave it out." }
    removed: { type: array, maxItems: 1000, items: { type: integer }, description: "Observations that were superseded or deleted. Workers of v0.1 leave it out." }
    eventIds: { type: array, maxItems: 250, items: { type: string } }
    failureClass: { enum: [bad_output, refused, too_large, unavailable, throttled, misconfigured, integrity] }
