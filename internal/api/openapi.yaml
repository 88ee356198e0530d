openapi: 3.0.3
info:
  title: retaind
  version: "1"
  description: |
    Long-term memory for AI agents. Any worker answers for the whole fleet.
    Percent-encode banks, ids and names in paths, dots included. A parameter or
    field that a route doesn't know is refused. With a key, a route for all banks
    covers only the key's own, and a request beyond its scope or access gets a 403.
servers:
  - url: /
security:
  - token: []
  - {}
paths:
  /v1/status:
    get:
      operationId: getStatus
      summary: The fleet's state, or with a key that of its tenant or bank
      responses:
        '200': {$ref: '#/components/responses/Status'}
        default: {$ref: '#/components/responses/Error'}
  /v1/usage:
    get:
      operationId: listUsage
      summary: The ledger, latest UTC day first
      parameters:
        - $ref: '#/components/parameters/tenantFilter'
        - {name: by, in: query, description: 'Lines for each bank or tenant in place of totals, and for each model in place of each kind and result.', schema: {type: string, enum: [bank, tenant, model, 'bank,model', 'tenant,model']}}
        - $ref: '#/components/parameters/kind'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/UsageList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/activity:
    get:
      operationId: listActivity
      summary: The fleet's throughput by minute, oldest first
      parameters:
        - {name: minutes, in: query, schema: {type: integer, minimum: 0, maximum: 1440, default: 60}}
      responses:
        '200': {$ref: '#/components/responses/ActivityList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks:
    get:
      operationId: listBanks
      summary: Banks that have data or pending work, by name
      description: The states gave_up and rejected pick banks that hold such work.
      parameters:
        - $ref: '#/components/parameters/tenantFilter'
        - {name: state, in: query, schema: {type: string, enum: [failed, waiting, running, queued, batching, idle, gave_up, rejected]}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/BankList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/operations:
    get:
      operationId: listOperations
      summary: The operations of all banks
      parameters:
        - $ref: '#/components/parameters/tenantFilter'
        - {name: state, in: query, schema: {type: string, enum: [queued, running, waiting, batching, failed]}}
        - $ref: '#/components/parameters/kind'
        - $ref: '#/components/parameters/cause'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/OperationList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/failures:
    get:
      operationId: listFailures
      summary: Given-up work of all banks
      parameters:
        - $ref: '#/components/parameters/tenantFilter'
        - $ref: '#/components/parameters/kind'
        - $ref: '#/components/parameters/cause'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/FailureList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/mental-models:
    get:
      operationId: listMentalModels
      summary: The mental models of all banks
      parameters:
        - $ref: '#/components/parameters/tenantFilter'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/MentalModelList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/outcomes:
    get:
      operationId: listOutcomes
      summary: Follow the outcomes of all banks
      parameters:
        - $ref: '#/components/parameters/tenantFilter'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/wait'
      responses:
        '200': {$ref: '#/components/responses/OutcomeList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/wake:
    post:
      operationId: wake
      summary: Run all parked and failed operations now
      parameters:
        - $ref: '#/components/parameters/tenantFilter'
      responses:
        '200': {$ref: '#/components/responses/Woken'}
        default: {$ref: '#/components/responses/Error'}
  /v1/replay:
    post:
      operationId: replay
      summary: Reopen given-up work in all banks, which may cost money
      parameters:
        - $ref: '#/components/parameters/tenantFilter'
      requestBody:
        content:
          application/json: {schema: {$ref: '#/components/schemas/Replay'}}
      responses:
        '200': {$ref: '#/components/responses/Replayed'}
        default: {$ref: '#/components/responses/Error'}
  /v1/pause:
    post:
      operationId: pause
      summary: Stop model calls in the fleet; events are still stored
      responses:
        '200': {$ref: '#/components/responses/Paused'}
        default: {$ref: '#/components/responses/Error'}
  /v1/resume:
    post:
      operationId: resume
      summary: Allow model calls again
      responses:
        '200': {$ref: '#/components/responses/Paused'}
        default: {$ref: '#/components/responses/Error'}
  /v1/keys:
    post:
      operationId: createKey
      summary: Make a key for a tenant or a bank, within the caller's own scope
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/KeyRequest'}}
      responses:
        '201': {$ref: '#/components/responses/NewKey'}
        default: {$ref: '#/components/responses/Error'}
    get:
      operationId: listKeys
      summary: Keys, without their secrets, by tenant or bank
      parameters:
        - $ref: '#/components/parameters/tenantFilter'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/KeyList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/keys/{id}:
    parameters: [$ref: '#/components/parameters/id']
    delete:
      operationId: revokeKey
      summary: Revoke a key, on every worker within five seconds
      responses:
        '204': {description: Done.}
        default: {$ref: '#/components/responses/Error'}
  /v1/tenants:
    get:
      operationId: listTenants
      summary: Tenants that have banks, or have been given a key or a setting, by name
      parameters:
        - $ref: '#/components/parameters/tenantFilter'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/TenantList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/tenants/{tenant}:
    parameters: [$ref: '#/components/parameters/tenant']
    get:
      operationId: getTenant
      summary: The state of a tenant's banks; an unknown tenant has zeros
      responses:
        '200': {$ref: '#/components/responses/Status'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: forgetTenant
      summary: Forget all of a tenant's banks; its keys, settings and usage stay
      responses:
        '200': {$ref: '#/components/responses/Forgotten'}
        default: {$ref: '#/components/responses/Error'}
  /v1/settings:
    get:
      operationId: getFleetSettings
      summary: The settings in force for the fleet
      responses:
        '200': {$ref: '#/components/responses/Settings'}
        default: {$ref: '#/components/responses/Error'}
    patch:
      operationId: changeFleetSettings
      summary: Change the settings of the fleet
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SettingsPatch'}}}
      responses:
        '200': {$ref: '#/components/responses/Settings'}
        default: {$ref: '#/components/responses/Error'}
  /v1/tenants/{tenant}/settings:
    parameters: [$ref: '#/components/parameters/tenant']
    get:
      operationId: getTenantSettings
      summary: The settings in force for a tenant
      responses:
        '200': {$ref: '#/components/responses/Settings'}
        default: {$ref: '#/components/responses/Error'}
    patch:
      operationId: changeTenantSettings
      summary: Change the settings of a tenant
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SettingsPatch'}}}
      responses:
        '200': {$ref: '#/components/responses/Settings'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/settings:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: getBankSettings
      summary: The settings in force for a bank
      responses:
        '200': {$ref: '#/components/responses/Settings'}
        default: {$ref: '#/components/responses/Error'}
    patch:
      operationId: changeBankSettings
      summary: Change the settings of a bank
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SettingsPatch'}}}
      responses:
        '200': {$ref: '#/components/responses/Settings'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: getBank
      summary: One bank's state; an unknown bank has zeros
      responses:
        '200': {$ref: '#/components/responses/Status'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: forgetBank
      summary: Forget a bank
      responses:
        '200': {$ref: '#/components/responses/Forgotten'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/documents/{id}:
    parameters: [$ref: '#/components/parameters/bank', $ref: '#/components/parameters/id']
    delete:
      operationId: forgetDocument
      summary: Forget a document, and what was learned from it
      responses:
        '200': {$ref: '#/components/responses/Forgotten'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/retain:
    parameters: [$ref: '#/components/parameters/bank']
    post:
      operationId: retain
      summary: Publish an event, a conversation or a batch
      description: The body is that of a message on retain.<bank>. If it holds only invalid events, the answer is 400 and nothing is published.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/Retain'}}
          text/plain: {schema: {type: string}}
      responses:
        '202': {$ref: '#/components/responses/Retained'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/recall:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: recall
      summary: Search a bank
      parameters:
        - {name: q, in: query, description: Keywords or a question. Empty asks for the newest., schema: {type: string}}
        - {name: query, in: query, description: Another name for q., schema: {type: string}}
        - {name: limit, in: query, description: More than 100 means 100., schema: {type: integer, minimum: 0, default: 10}}
        - {name: max_tokens, in: query, schema: {type: integer, minimum: 0}}
        - name: types
          in: query
          description: Repeated or separated by commas. Without it, observations and facts are searched.
          schema: {type: array, items: {type: string, enum: [observation, fact, event]}}
        - {name: tags, in: query, description: Repeated or separated by commas. All must match., schema: {type: array, items: {type: string}}}
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
      responses:
        '200': {$ref: '#/components/responses/RecalledList'}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: recallByBody
      summary: Search a bank, keeping the query out of the URL
      requestBody:
        content:
          application/json: {schema: {$ref: '#/components/schemas/Query'}}
      responses:
        '200': {$ref: '#/components/responses/RecalledList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/context:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: context
      summary: What a bank remembers, as a block for a system prompt
      parameters:
        - {name: q, in: query, description: What the user has just said. It may be empty., schema: {type: string}}
        - {name: query, in: query, description: Another name for q., schema: {type: string}}
        - {name: max_tokens, in: query, description: The most that the whole block may take., schema: {type: integer, minimum: 0, default: 1000}}
        - {name: tags, in: query, description: Repeated or separated by commas. All must match. Mental models are then left out., schema: {type: array, items: {type: string}}}
      responses:
        '200': {$ref: '#/components/responses/Context'}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: contextByBody
      summary: The same, keeping the query out of the URL
      requestBody:
        content:
          application/json: {schema: {$ref: '#/components/schemas/ContextQuery'}}
      responses:
        '200': {$ref: '#/components/responses/Context'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/reflect:
    parameters: [$ref: '#/components/parameters/bank']
    post:
      operationId: reflect
      summary: Answer a question from what a bank remembers, in one model call
      description: >-
        It fails with the code over_budget (429), with paused, busy or model_unavailable (503), or with too_large (413)
        if no call was made, and with model_failed (502) if one was, which may have cost tokens.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/ReflectQuery'}}
      responses:
        '200':
          description: The answer.
          content: {application/json: {schema: {$ref: '#/components/schemas/Reflection'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/events:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: listEvents
      summary: Events, rejected ones too, last stored first
      description: With the state gave_up or rejected, since is when that happened. Otherwise it is when the event was published.
      parameters:
        - {name: state, in: query, schema: {type: string, enum: [pending, ingested, gave_up, duplicate, rejected]}}
        - $ref: '#/components/parameters/cause'
        - {name: document_id, in: query, schema: {type: string}}
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/EventList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/events/{id}:
    parameters: [$ref: '#/components/parameters/bank', $ref: '#/components/parameters/id']
    get:
      operationId: getEvent
      summary: One event, or else the latest rejection with its id
      responses:
        '200': {$ref: '#/components/responses/Event'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: deleteEvent
      summary: Delete an event and what was learned from it; it stays deleted when it is resent
      responses:
        '200': {$ref: '#/components/responses/Forgotten'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/facts/{id}:
    parameters: [$ref: '#/components/parameters/bank', $ref: '#/components/parameters/number']
    get:
      operationId: getFact
      summary: One fact
      responses:
        '200': {$ref: '#/components/responses/Fact'}
        default: {$ref: '#/components/responses/Error'}
    patch:
      operationId: correctFact
      summary: Give a fact another text; the text that it came from is no longer recalled
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/Correction'}}
      responses:
        '200': {$ref: '#/components/responses/Fact'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: deleteFact
      summary: Delete a fact, the text that it came from, and what was learned from it
      responses:
        '200': {$ref: '#/components/responses/Forgotten'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/observations/{id}:
    parameters: [$ref: '#/components/parameters/bank', $ref: '#/components/parameters/number']
    get:
      operationId: getObservation
      summary: One observation, current or not
      responses:
        '200': {$ref: '#/components/responses/Observation'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: deleteObservation
      summary: Delete an observation and each of its facts; one that is only an earlier wording gets a 409
      responses:
        '200': {$ref: '#/components/responses/Forgotten'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/export:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: exportBank
      summary: All that a bank holds
      responses:
        '200': {$ref: '#/components/responses/Export'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/import:
    parameters: [$ref: '#/components/parameters/bank']
    post:
      operationId: importBank
      summary: Store an export, wholly or not at all; a bank that holds other events gets a 409
      requestBody:
        required: true
        content:
          application/x-ndjson: {schema: {type: string, format: binary}}
      responses:
        '200': {$ref: '#/components/responses/Imported'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/rebuild:
    parameters: [$ref: '#/components/parameters/bank']
    post:
      operationId: rebuild
      summary: Derive a bank again from its events, which costs money
      requestBody:
        content:
          application/json: {schema: {$ref: '#/components/schemas/RebuildRequest'}}
      responses:
        '200': {$ref: '#/components/responses/Rebuild'}
        default: {$ref: '#/components/responses/Error'}
  /v1/tenants/{tenant}/export:
    parameters: [$ref: '#/components/parameters/tenant']
    get:
      operationId: exportTenant
      summary: All of a tenant's banks, in one file
      responses:
        '200': {$ref: '#/components/responses/Export'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/facts:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: listFacts
      summary: Facts, last extracted first
      parameters:
        - {name: state, in: query, schema: {type: string, enum: [unconsolidated, consolidated, set_aside]}}
        - {name: observation, in: query, description: Only the facts that this observation cites., schema: {type: integer, format: int64}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/FactList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/observations:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: listObservations
      summary: Observations, last made first; by default the current ones
      parameters:
        - {name: state, in: query, schema: {type: string, enum: [current, superseded, all]}}
        - {name: ids, in: query, description: Only those with these ids. Repeat it or separate them by commas., schema: {type: array, items: {type: integer, format: int64}}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/ObservationList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/operations:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: listBankOperations
      summary: The bank's operations
      parameters:
        - {name: state, in: query, schema: {type: string, enum: [queued, running, waiting, batching, failed]}}
        - $ref: '#/components/parameters/kind'
        - $ref: '#/components/parameters/cause'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/OperationList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/failures:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: listBankFailures
      summary: The bank's given-up work
      parameters:
        - $ref: '#/components/parameters/kind'
        - $ref: '#/components/parameters/cause'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/FailureList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/usage:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: listBankUsage
      summary: The bank's ledger, latest UTC day first
      parameters:
        - {name: by, in: query, description: Lines for each model in place of each kind and result., schema: {type: string, enum: [model]}}
        - $ref: '#/components/parameters/kind'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/UsageList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/outcomes:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: listBankOutcomes
      summary: Follow a bank's outcomes
      parameters:
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/wait'
      responses:
        '200': {$ref: '#/components/responses/OutcomeList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/consolidate:
    parameters: [$ref: '#/components/parameters/bank']
    post:
      operationId: consolidate
      summary: Request consolidation; it does not cut a backoff short
      responses:
        '202': {$ref: '#/components/responses/Requested'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/flush:
    parameters: [$ref: '#/components/parameters/bank']
    post:
      operationId: flush
      summary: End the wait to batch for all that the bank has been sent; it does not cut a backoff short
      responses:
        '202': {$ref: '#/components/responses/Requested'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/wake:
    parameters: [$ref: '#/components/parameters/bank']
    post:
      operationId: wakeBank
      summary: Run the bank's parked and failed operations now
      responses:
        '200': {$ref: '#/components/responses/Woken'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/replay:
    parameters: [$ref: '#/components/parameters/bank']
    post:
      operationId: replayBank
      summary: Reopen the bank's given-up work, which may cost money
      requestBody:
        content:
          application/json: {schema: {$ref: '#/components/schemas/Replay'}}
      responses:
        '200': {$ref: '#/components/responses/Replayed'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/mental-models:
    parameters: [$ref: '#/components/parameters/bank']
    get:
      operationId: listBankMentalModels
      summary: The bank's mental models
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/MentalModelList'}
        default: {$ref: '#/components/responses/Error'}
  /v1/banks/{bank}/mental-models/{name}:
    parameters: [$ref: '#/components/parameters/bank', $ref: '#/components/parameters/name']
    put:
      operationId: defineMentalModel
      summary: Set a standing question, whose answer is kept fresh
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/Question'}}
      responses:
        '200': {$ref: '#/components/responses/MentalModel'}
        default: {$ref: '#/components/responses/Error'}
    get:
      operationId: getMentalModel
      summary: A mental model and its latest answer
      responses:
        '200': {$ref: '#/components/responses/MentalModel'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: deleteMentalModel
      summary: Delete a mental model
      responses:
        '204': {description: Done.}
        default: {$ref: '#/components/responses/Error'}
  /livez:
    get:
      operationId: live
      summary: The process answers
      security: []
      responses:
        '200': {$ref: '#/components/responses/Health'}
        default: {$ref: '#/components/responses/Error'}
  /readyz:
    get:
      operationId: ready
      summary: JetStream answers, Postgres takes writes and intake is not stuck; the model is ignored
      security: []
      responses:
        '200': {$ref: '#/components/responses/Health'}
        default: {$ref: '#/components/responses/Error'}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      responses:
        '200': {description: The metrics., content: {text/plain: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Error'}
  /openapi.yaml:
    get:
      operationId: openAPI
      summary: This file
      security: []
      responses:
        '200': {description: This file., content: {application/yaml: {schema: {type: object}}}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "A key, or the worker's RETAIND_API_TOKEN if it has one."}
  parameters:
    bank: {name: bank, in: path, required: true, description: 1 to 256 bytes of UTF-8., schema: {type: string}}
    tenant: {name: tenant, in: path, required: true, description: The part of its banks' names before the first dot., schema: {type: string}}
    tenantFilter: {name: tenant, in: query, description: Only this tenant's banks., schema: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    number: {name: id, in: path, required: true, schema: {type: integer, format: int64}}
    name: {name: name, in: path, required: true, description: 1 to 128 bytes of UTF-8., schema: {type: string}}
    limit: {name: limit, in: query, description: More than 1000 means 1000. A page also ends past 4 MiB., schema: {type: integer, minimum: 0, default: 100}}
    cursor: {name: cursor, in: query, description: The next of the page before., schema: {type: string}}
    after: {name: after, in: query, description: 'The next of an earlier answer, or 0 for the oldest outcome that is kept. Without it, from now. If outcomes after it are gone, the answer is a 410 with the code position_expired.', schema: {type: integer, format: int64, minimum: 0}}
    wait: {name: wait, in: query, description: Seconds to wait if there is no outcome yet. More than 25 means 25., schema: {type: integer, minimum: 0, default: 0}}
    kind: {name: kind, in: query, schema: {type: string, enum: [extract, consolidate, refresh, embed, webhook, withheld, probe, reflect]}}
    cause: {name: cause, in: query, description: 'A failure class such as bad_output, or a cause of rejection such as invalid_json.', schema: {type: string}}
    since: {name: since, in: query, description: 'Inclusive. RFC 3339, or a date, which means its start in UTC.', schema: {type: string}}
    until: {name: until, in: query, description: 'Inclusive. RFC 3339, or a date, which means its start in UTC.', schema: {type: string}}
  responses:
    Status:
      description: The state.
      content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
    OutcomeList:
      description: The outcomes after the position, which may be none.
      content: {application/json: {schema: {$ref: '#/components/schemas/OutcomeList'}}}
    UsageList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/UsageList'}}}
    ActivityList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/ActivityList'}}}
    BankList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/BankList'}}}
    OperationList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/OperationList'}}}
    FailureList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/FailureList'}}}
    MentalModelList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/MentalModelList'}}}
    NewKey:
      description: The key. This is the only time that it is shown.
      content: {application/json: {schema: {$ref: '#/components/schemas/NewKey'}}}
    KeyList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/KeyList'}}}
    TenantList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/TenantList'}}}
    Settings:
      description: The settings in force.
      content: {application/json: {schema: {$ref: '#/components/schemas/Settings'}}}
    Woken:
      description: How many operations were woken.
      content: {application/json: {schema: {$ref: '#/components/schemas/Woken'}}}
    Replayed:
      description: What was reopened, or would be.
      content: {application/json: {schema: {$ref: '#/components/schemas/Replayed'}}}
    Paused:
      description: Whether the fleet is now paused.
      content: {application/json: {schema: {$ref: '#/components/schemas/Paused'}}}
    Forgotten:
      description: What was deleted.
      content: {application/json: {schema: {$ref: '#/components/schemas/Forgotten'}}}
    Retained:
      description: NATS has stored the message.
      content: {application/json: {schema: {$ref: '#/components/schemas/Retained'}}}
    RecalledList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/RecalledList'}}}
    Context:
      description: The block.
      content: {application/json: {schema: {$ref: '#/components/schemas/Context'}}}
    EventList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/EventList'}}}
    Event:
      description: The event.
      content: {application/json: {schema: {$ref: '#/components/schemas/Event'}}}
    Fact:
      description: The fact.
      content: {application/json: {schema: {$ref: '#/components/schemas/Fact'}}}
    Observation:
      description: The observation.
      content: {application/json: {schema: {$ref: '#/components/schemas/Observation'}}}
    Export:
      description: JSON lines, the last of which has the type end. A failure on the way breaks the connection.
      content: {application/x-ndjson: {schema: {type: string, format: binary}}}
    Imported:
      description: What the file holds for the bank.
      content: {application/json: {schema: {$ref: '#/components/schemas/Imported'}}}
    Rebuild:
      description: What the rebuild should cost, and whether it is running.
      content: {application/json: {schema: {$ref: '#/components/schemas/Rebuild'}}}
    FactList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/FactList'}}}
    ObservationList:
      description: One page.
      content: {application/json: {schema: {$ref: '#/components/schemas/ObservationList'}}}
    Requested:
      description: The request is queued.
      content: {application/json: {schema: {$ref: '#/components/schemas/Requested'}}}
    MentalModel:
      description: The mental model.
      content: {application/json: {schema: {$ref: '#/components/schemas/MentalModel'}}}
    Health:
      description: All is well.
      content: {application/json: {schema: {$ref: '#/components/schemas/Health'}}}
    Error:
      description: What went wrong, and what to do.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
  schemas:
    Status:
      type: object
      required: [time, backlog, stored_through, events, facts, observations, oldest_pending_seconds, operations, failed, model, usage]
      properties:
        tenant: {type: string}
        bank_id: {type: string}
        time: {type: string, format: date-time}
        namespace: {type: string, description: "The worker's RETAIND_NAMESPACE, if it has one."}
        backlog: {type: integer, format: int64, description: "Retain messages not yet stored, in the whole fleet. A key is told 0."}
        stored_through: {type: integer, format: int64, description: "Every retain message up to this stream sequence is stored."}
        stalled: {type: string, enum: [read_only, intake_stuck], description: "Present while events can't be stored, although NATS and Postgres answer."}
        events: {$ref: '#/components/schemas/EventCounts'}
        facts: {$ref: '#/components/schemas/FactCounts'}
        observations: {type: integer, format: int64}
        oldest_pending_seconds: {type: number, description: It leaves out the banks that wait to batch.}
        operations: {$ref: '#/components/schemas/OperationCounts'}
        failed: {$ref: '#/components/schemas/FailedCounts'}
        outbox:
          type: object
          description: The outcomes that wait in Postgres to be published. Only the fleet's status has it, and only while some wait.
          required: [outcomes, oldest_seconds]
          properties:
            outcomes: {type: integer, format: int64}
            oldest_seconds: {type: number}
        model: {$ref: '#/components/schemas/Model'}
        usage: {type: array, items: {$ref: '#/components/schemas/Usage'}, description: "Today's ledger."}
        recoveries:
          type: array
          description: When Postgres was found to have gone back in time in the last day, latest first. Only the fleet's status has it.
          items:
            type: object
            required: [time, reapplied, lost]
            properties:
              time: {type: string, format: date-time}
              reapplied: {type: integer, format: int64, description: The changes that were made again. One may be a batch of events.}
              lost: {type: array, items: {type: string}, description: What could not be brought back.}
    Settings:
      type: object
      description: |
        Each setting has the value in force and the level that it comes from: the tightest
        for a limit, and the nearest for the rest. own is what this scope itself sets, if
        anything. For a key, the fleet's daily_tokens and max_in_flight are left out of account.
      required: [daily_tokens, max_in_flight, paused, batch_wait, keep_for, instructions, mental_models]
      properties:
        daily_tokens: {$ref: '#/components/schemas/LimitSetting'}
        max_in_flight: {$ref: '#/components/schemas/LimitSetting'}
        paused: {$ref: '#/components/schemas/PausedSetting'}
        batch_wait: {$ref: '#/components/schemas/DurationSetting'}
        keep_for: {$ref: '#/components/schemas/DurationSetting'}
        instructions: {$ref: '#/components/schemas/InstructionsSetting'}
        mental_models: {$ref: '#/components/schemas/TemplatesSetting'}
    Level: {type: string, enum: [bank, tenant, fleet, environment, default]}
    LimitSetting:
      type: object
      description: 0 is no limit.
      required: [value, level]
      properties:
        value: {type: integer, format: int64}
        level: {$ref: '#/components/schemas/Level'}
        own: {type: integer, format: int64}
    PausedSetting:
      type: object
      description: It is true if any level is paused.
      required: [value, level]
      properties:
        value: {type: boolean}
        level: {$ref: '#/components/schemas/Level'}
        own: {type: boolean}
    DurationSetting:
      type: object
      description: A duration such as 5m or 30d.
      required: [value, level]
      properties:
        value: {type: string}
        level: {$ref: '#/components/schemas/Level'}
        own: {type: string}
    InstructionsSetting:
      type: object
      description: For a key, the value is null if it is the fleet's.
      required: [value, level]
      properties:
        value: {type: string, nullable: true}
        level: {$ref: '#/components/schemas/Level'}
        own: {type: string}
    TemplatesSetting:
      type: object
      description: Questions, by name.
      required: [value, level]
      properties:
        value: {type: object, additionalProperties: {type: string}}
        level: {$ref: '#/components/schemas/Level'}
        own: {type: object, additionalProperties: {type: string}}
    SettingsPatch:
      type: object
      description: |
        A setting that is left out stays, and null clears one. If any is refused, none
        changes. A key can't change daily_tokens, max_in_flight or paused at its own level.
      properties:
        daily_tokens: {type: integer, format: int64, minimum: 0, nullable: true, description: Tokens in a UTC day. 0 is no limit.}
        max_in_flight: {type: integer, format: int32, minimum: 0, nullable: true, description: Model calls at once. 0 is no limit.}
        paused: {type: boolean, nullable: true}
        batch_wait: {type: string, nullable: true, example: 5m, description: At most 24h.}
        keep_for: {type: string, nullable: true, example: 30d, description: Older events are deleted for good. "0" keeps them for ever.}
        instructions: {type: string, nullable: true, description: At most 4000 bytes.}
        mental_models:
          description: At most 20 templates, which replace this level's. A name has 1 to 128 bytes, and a question 1 to 2000.
          oneOf:
            - {type: object, nullable: true, maxProperties: 20, additionalProperties: {type: string}}
            - type: array
              maxItems: 20
              items: {type: object, required: [name, question], properties: {name: {type: string}, question: {type: string}}}
    EventCounts:
      type: object
      required: [pending, ingested, gave_up, duplicate, rejected]
      properties:
        pending: {type: integer, format: int64}
        ingested: {type: integer, format: int64}
        gave_up: {type: integer, format: int64, description: "A part of ingested."}
        duplicate: {type: integer, format: int64}
        rejected: {type: integer, format: int64}
    FactCounts:
      type: object
      required: [total, unconsolidated, set_aside]
      properties:
        total: {type: integer, format: int64}
        unconsolidated: {type: integer, format: int64}
        set_aside: {type: integer, format: int64}
    OperationCounts:
      type: object
      required: [queued, running, waiting, batching, failed]
      properties:
        queued: {type: integer, format: int64}
        running: {type: integer, format: int64}
        waiting: {type: integer, format: int64, description: Waiting to retry.}
        batching: {type: integer, format: int64, description: Waiting for more work to share a call.}
        failed: {type: integer, format: int64}
    FailedCounts:
      type: object
      required: [webhooks, refreshes, embeddings, observations]
      properties:
        webhooks: {type: integer, format: int64}
        refreshes: {type: integer, format: int64}
        embeddings: {type: integer, format: int64}
        observations: {type: integer, format: int64, description: "Those withheld from prompts."}
    Model:
      type: object
      required: [state, calls_today, tokens_today, cost_today, calls_in_flight, tokens_reserved, daily_tokens, bank_daily_tokens, max_in_flight]
      properties:
        state:
          type: string
          enum: [ok, failing, unavailable, misconfigured, throttled, over_budget, over_allowance, paused]
          description: It is ok if each kind of work has a provider that works. Only a bank can be over_allowance.
        held_by:
          type: string
          enum: [fleet, tenant, bank, environment]
          description: The level whose setting makes the state paused or over_budget. environment is RETAIND_BANK_DAILY_TOKENS.
        calls_today: {type: integer, format: int64}
        tokens_today: {type: integer, format: int64}
        cost_today: {type: number, description: "0 unless prices are set."}
        calls_in_flight: {type: integer, format: int64}
        tokens_reserved: {type: integer, format: int64}
        daily_tokens: {type: integer, format: int64, description: "0 is no limit."}
        bank_daily_tokens: {type: integer, format: int64, description: "0 is no limit."}
        max_in_flight: {type: integer, format: int64, description: "0 is no limit."}
        last_error: {type: string}
        last_error_at: {type: string, format: date-time}
        next_probe: {type: string, format: date-time}
        throttled_until: {type: string, format: date-time}
        failing_since: {type: string, format: date-time}
        banks_over_allowance: {type: integer, format: int64, description: "Those whose failing work is held."}
        providers: {type: array, items: {$ref: "#/components/schemas/Provider"}, description: "Those that workers use. A key is not shown them."}
    Provider:
      type: object
      required: [name, kinds, state]
      properties:
        name: {type: string}
        kinds: {type: array, items: {type: string}, description: "The kinds of operation that it serves."}
        state: {type: string, enum: [ok, failing, unavailable, misconfigured, throttled, over_budget, paused]}
        failing_since: {type: string, format: date-time}
        last_error: {type: string}
        last_error_at: {type: string, format: date-time}
        next_probe: {type: string, format: date-time}
        throttled_until: {type: string, format: date-time}
    Usage:
      type: object
      description: A line has a kind and a result, unless it is by model.
      required: [day, calls, input_tokens, output_tokens, cost]
      properties:
        day: {type: string, format: date}
        tenant: {type: string, description: "Absent from the fleet's totals, and for banks with no tenant."}
        bank_id: {type: string, description: "Absent from totals."}
        model: {type: string}
        cached_input_tokens: {type: integer, format: int64, description: "By model only, and absent if 0. A part of input_tokens."}
        cache_write_tokens: {type: integer, format: int64, description: "By model only, and absent if 0. A part of input_tokens."}
        reasoning_tokens: {type: integer, format: int64, description: "By model only, and absent if 0. A part of output_tokens."}
        kind: {type: string}
        result: {type: string, description: "ok, lost, or a failure class."}
        calls: {type: integer, format: int64}
        input_tokens: {type: integer, format: int64}
        output_tokens: {type: integer, format: int64}
        cost: {type: number}
    Activity:
      type: object
      required: [start, events_extracted, facts_consolidated, calls, input_tokens, output_tokens]
      properties:
        start: {type: string, format: date-time}
        events_extracted: {type: integer, format: int64}
        facts_consolidated: {type: integer, format: int64}
        calls: {type: integer, format: int64}
        input_tokens: {type: integer, format: int64}
        output_tokens: {type: integer, format: int64}
    Bank:
      type: object
      required: [bank_id, state, events, facts, observations]
      properties:
        bank_id: {type: string}
        state: {type: string, enum: [failed, waiting, running, queued, batching, idle], description: "The first of these that one of its operations is in."}
        events: {$ref: '#/components/schemas/EventCounts'}
        facts: {$ref: '#/components/schemas/FactCounts'}
        observations: {type: integer, format: int64}
    Event:
      type: object
      required: [id, state, content, published_at]
      properties:
        id: {type: string}
        state: {type: string, enum: [pending, ingested, duplicate, rejected]}
        extraction: {type: string, enum: [ok, gave_up]}
        cause: {type: string, description: "Why it was rejected or given up, or else why it awaits a retry."}
        error: {type: string}
        attempts: {type: integer, format: int64}
        retry_at: {type: string, format: date-time}
        failed_at: {type: string, format: date-time}
        skipped: {type: array, items: {$ref: '#/components/schemas/Skipped'}, description: "The parts that extraction gave up on."}
        content: {type: string, description: "Empty for a duplicate or a replaced event. It lacks the text of any fact that was deleted."}
        body_base64: {type: string, format: byte, description: "The body of a rejected event that is not UTF-8."}
        role: {type: string}
        name: {type: string}
        context: {type: string}
        document_id: {type: string}
        timestamp: {type: string, format: date-time}
        published_at: {type: string, format: date-time}
        tags: {type: array, items: {type: string}}
        metadata: {type: object}
        duplicate_of: {type: string}
        replaced: {type: boolean}
    Skipped:
      type: object
      required: [text, cause, error]
      properties:
        text: {type: string}
        cause: {type: string}
        error: {type: string}
    Source:
      type: object
      required: [event_id, time]
      properties:
        event_id: {type: string}
        document_id: {type: string}
        time: {type: string, format: date-time}
    Fact:
      type: object
      required: [id, text, time, stated_at, state, sources, observations]
      properties:
        id: {type: integer, format: int64}
        text: {type: string}
        speaker: {type: string}
        time: {type: string, format: date-time, description: "When it happened or held."}
        stated_at: {type: string, format: date-time}
        tags: {type: array, items: {type: string}}
        state: {type: string, enum: [unconsolidated, consolidated, set_aside]}
        cause: {type: string}
        error: {type: string}
        sources: {type: array, items: {$ref: '#/components/schemas/Source'}}
        observations: {type: array, items: {type: integer, format: int64}, description: "Those that cite it, history included."}
    Observation:
      type: object
      required: [id, text, state, time, stated_at, updated_at, sources, source_count, history]
      properties:
        id: {type: integer, format: int64}
        text: {type: string}
        state: {type: string, enum: [current, superseded]}
        superseded_by: {type: integer, format: int64}
        time: {type: string, format: date-time}
        stated_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
        tags: {type: array, items: {type: string}}
        sources: {type: array, items: {$ref: '#/components/schemas/Evidence'}, description: "The latest 10 of its facts."}
        source_count: {type: integer, format: int64}
        history: {type: array, items: {$ref: '#/components/schemas/Predecessor'}, description: "Up to 20 that it replaced, directly or not."}
    Evidence:
      type: object
      required: [fact_id, text, events]
      properties:
        fact_id: {type: integer, format: int64}
        text: {type: string}
        events: {type: array, items: {$ref: '#/components/schemas/Source'}}
    Predecessor:
      type: object
      required: [id, text, time, superseded_by]
      properties:
        id: {type: integer, format: int64}
        text: {type: string}
        time: {type: string, format: date-time}
        superseded_by: {type: integer, format: int64}
    Recalled:
      type: object
      required: [id, type, text, time, score, sources, source_count]
      properties:
        id: {type: integer, format: int64}
        type: {type: string, enum: [observation, fact, event, mental_model], description: "Only a context holds mental models."}
        text: {type: string}
        time: {type: string, format: date-time}
        speaker: {type: string}
        tags: {type: array, items: {type: string}}
        outdated: {type: boolean, description: "A fact whose observations have all become history, or an event that matches only by such facts."}
        score: {type: number}
        sources: {type: array, items: {$ref: '#/components/schemas/Source'}}
        source_count: {type: integer, format: int64}
    Operation:
      type: object
      required: [bank_id, kind, state, retries, updated_at]
      properties:
        bank_id: {type: string}
        kind: {type: string, enum: [extract, consolidate, refresh, embed, webhook]}
        state: {type: string, enum: [queued, running, waiting, batching, failed]}
        retries: {type: integer, format: int64}
        until: {type: string, format: date-time, description: "When a waiting one is due, or a running one's lease ends."}
        cause: {type: string}
        error: {type: string}
        updated_at: {type: string, format: date-time}
    Failure:
      type: object
      required: [bank_id, kind, subject, cause, error, attempts, replays, failed_at]
      properties:
        bank_id: {type: string}
        kind: {type: string, enum: [extract, consolidate, refresh, embed, webhook, withheld]}
        subject: {type: string, description: "The id or name of the event, fact, observation, mental model or outcome."}
        cause: {type: string}
        error: {type: string}
        attempts: {type: integer, format: int64}
        replays: {type: integer, format: int64}
        failed_at: {type: string, format: date-time}
    MentalModel:
      type: object
      required: [bank_id, name, question, state, answer, observations]
      properties:
        bank_id: {type: string}
        name: {type: string}
        question: {type: string}
        state: {type: string, enum: [fresh, refreshing, failed]}
        answer: {type: string}
        observations: {type: array, items: {type: integer, format: int64}}
        refreshed_at: {type: string, format: date-time}
        cause: {type: string}
        error: {type: string}
    Question:
      type: object
      properties:
        question: {type: string, description: "1 to 2,000 bytes. Required, under this name or as query."}
        query: {type: string, description: "Another name for question."}
    ReflectQuery:
      type: object
      properties:
        q: {type: string, description: "The question, which must not be empty."}
        query: {type: string, description: "Another name for q."}
        tags: {type: array, items: {type: string}}
    Reflection:
      type: object
      required: [text, items]
      properties:
        text: {type: string, description: "The answer. Empty if the bank remembers nothing."}
        items: {type: array, items: {$ref: '#/components/schemas/Recalled'}, description: "The memories that it cites."}
    ContextQuery:
      type: object
      properties:
        q: {type: string}
        query: {type: string, description: "Another name for q."}
        max_tokens: {type: integer, format: int64, default: 1000}
        tags: {type: array, items: {type: string}}
    Context:
      type: object
      required: [text, items]
      properties:
        text: {type: string, description: "Stands between <retaind-memory> tags. Empty if there is nothing to say, or no room to say it."}
        items: {type: array, items: {$ref: '#/components/schemas/Recalled'}, description: "The memories in the text, in its order."}
    Query:
      type: object
      properties:
        q: {type: string}
        query: {type: string, description: "Another name for q."}
        limit: {type: integer, format: int64}
        max_tokens: {type: integer, format: int64}
        types: {type: array, items: {type: string, enum: [observation, fact, event]}, description: "Without it, observations and facts."}
        tags: {type: array, items: {type: string}}
        since: {type: string, description: "RFC 3339, or a date, which means its start in UTC."}
        until: {type: string, description: "RFC 3339, or a date, which means its start in UTC."}
    Retain:
      type: object
      description: One of content, messages and items is required, unless flush is true.
      properties:
        id: {type: string}
        content: {type: string}
        messages: {type: array, items: {type: object}, description: "Chat turns."}
        items: {type: array, items: {type: object}, description: "A batch of events."}
        role: {type: string}
        name: {type: string}
        timestamp: {type: string}
        context: {type: string}
        document_id: {type: string}
        update_mode: {type: string, enum: [append, replace]}
        flush: {type: boolean, description: "Ends the bank's wait to batch. A message may hold nothing else."}
        tags: {type: array, items: {type: string}}
        metadata: {type: object}
    Retained:
      type: object
      required: [ids, rejected, sequence]
      properties:
        ids: {type: array, items: {type: string}}
        rejected: {type: array, items: {$ref: '#/components/schemas/Rejected'}}
        sequence: {type: integer, format: int64, description: "The message's in the stream. Compare it with stored_through."}
    Rejected:
      type: object
      required: [cause, error]
      properties:
        id: {type: string}
        cause: {type: string}
        error: {type: string}
    Replay:
      type: object
      properties:
        kind: {type: string, enum: [extract, consolidate, refresh, embed, webhook, withheld]}
        cause: {type: string, enum: [bad_output, refused, too_large, unavailable, misconfigured, integrity]}
        event_id: {type: string, description: "Only this event of the bank."}
        since: {type: string, description: "When it was given up: RFC 3339, or a date."}
        until: {type: string, description: "RFC 3339, or a date."}
        dry_run: {type: boolean, description: "Only count."}
    Replayed:
      type: object
      required: [total, by_kind, dry_run]
      properties:
        total: {type: integer, format: int64}
        by_kind: {type: object, additionalProperties: {type: integer}}
        dry_run: {type: boolean}
    Tenant:
      type: object
      required: [tenant, banks, events, facts, observations, tokens_today, cost_today]
      properties:
        tenant: {type: string}
        banks: {type: integer, format: int64}
        events: {$ref: '#/components/schemas/EventCounts'}
        facts: {$ref: '#/components/schemas/FactCounts'}
        observations: {type: integer, format: int64}
        tokens_today: {type: integer, format: int64}
        cost_today: {type: number}
    KeyRequest:
      type: object
      description: Exactly one of tenant and bank is required.
      required: [access]
      properties:
        tenant: {type: string}
        bank: {type: string}
        access: {type: string, enum: [read, write, admin]}
        name: {type: string, description: "A note for people, of up to 128 bytes."}
    Key:
      type: object
      required: [id, access, created_at]
      properties:
        id: {type: string}
        tenant: {type: string}
        bank: {type: string}
        access: {type: string, enum: [read, write, admin]}
        name: {type: string, description: "A note for people, of up to 128 bytes."}
        created_by: {type: string, description: "The id of the key that made it, if a key did."}
        created_at: {type: string, format: date-time}
    NewKey:
      type: object
      required: [id, key, banks, access, created_at]
      properties:
        key: {type: string, description: "The secret, to send as a bearer token."}
        banks: {type: integer, format: int64, description: "How many banks with data it already opens."}
        id: {type: string}
        tenant: {type: string}
        bank: {type: string}
        access: {type: string, enum: [read, write, admin]}
        name: {type: string, description: "A note for people, of up to 128 bytes."}
        created_by: {type: string, description: "The id of the key that made it, if a key did."}
        created_at: {type: string, format: date-time}
    KeyList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Key'}}
        next: {type: string, description: "Empty on the last page."}
    TenantList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Tenant'}}
        next: {type: string, description: "Empty on the last page."}
    Woken:
      type: object
      required: [woken]
      properties:
        woken: {type: integer, format: int64}
    Paused:
      type: object
      required: [paused]
      properties:
        paused: {type: boolean}
    Requested:
      type: object
      required: [requested]
      properties:
        requested: {type: boolean}
    Forgotten:
      type: object
      required: [events, facts, observations]
      properties:
        events: {type: integer, format: int64}
        facts: {type: integer, format: int64}
        observations: {type: integer, format: int64}
    Correction:
      type: object
      required: [text]
      properties:
        text: {type: string, description: "1 to 2,000 bytes."}
    Imported:
      type: object
      required: [events, facts, observations, mental_models, repeated]
      properties:
        events: {type: integer, format: int64}
        facts: {type: integer, format: int64}
        observations: {type: integer, format: int64}
        mental_models: {type: integer, format: int64}
        repeated: {type: boolean, description: "The bank has had these events already, so nothing was changed."}
        skipped_settings: {type: array, items: {type: string}, description: "Those that only the fleet's token may import."}
    RebuildRequest:
      type: object
      properties:
        dry_run: {type: boolean, description: "Only estimate."}
    Rebuild:
      type: object
      required: [started, running, events, calls, input_tokens, output_tokens, cost]
      properties:
        started: {type: boolean, description: "This request began it."}
        running: {type: boolean}
        events: {type: integer, format: int64, description: "Those that are read again."}
        calls: {type: integer, format: int64}
        input_tokens: {type: integer, format: int64}
        output_tokens: {type: integer, format: int64, description: "If every answer is as long as it may be."}
        cost: {type: number, description: "0 unless prices are set."}
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string}
    Error:
      type: object
      required: [error]
      properties:
        error: {$ref: '#/components/schemas/Problem'}
    Problem:
      type: object
      required: [code, message]
      properties:
        code: {type: string}
        message: {type: string}
    Outcome:
      type: object
      required: [id, type, bank_id, time, data]
      properties:
        id: {type: string, description: A repeat has the same id.}
        type: {type: string, example: consolidation.completed}
        bank_id: {type: string}
        time: {type: string, format: date-time}
        data: {type: object, description: docs/asyncapi.yaml has the fields of each type.}
    OutcomeList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Outcome'}}
        next: {type: integer, format: int64, description: "The position to send as after. It is below 2^53."}
    UsageList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Usage'}}
        next: {type: string, description: "Empty on the last page."}
    ActivityList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Activity'}}
        next: {type: string, description: "Empty on the last page."}
    BankList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Bank'}}
        next: {type: string, description: "Empty on the last page."}
    OperationList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Operation'}}
        next: {type: string, description: "Empty on the last page."}
    FailureList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Failure'}}
        next: {type: string, description: "Empty on the last page."}
    MentalModelList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/MentalModel'}}
        next: {type: string, description: "Empty on the last page."}
    RecalledList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Recalled'}}
        next: {type: string, description: "Empty on the last page."}
    EventList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Event'}}
        next: {type: string, description: "Empty on the last page."}
    FactList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Fact'}}
        next: {type: string, description: "Empty on the last page."}
    ObservationList:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Observation'}}
        next: {type: string, description: "Empty on the last page."}
