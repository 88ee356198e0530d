-- +goose Up

-- Every fence, and every id but a call's, comes from this one sequence, so none is
-- ever used twice, not even when its row is deleted and made again.
CREATE SEQUENCE ids;

CREATE TABLE installation (
    only_row         boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id               uuid NOT NULL DEFAULT gen_random_uuid(),
    -- The oldest schema version whose workers may still use this database.
    oldest_worker    integer NOT NULL DEFAULT 1,
    namespace        text,
    embed_model      text,
    embed_dimensions integer
);
INSERT INTO installation DEFAULT VALUES;

-- A bank's row is its lock: every transaction that changes the bank takes it
-- first. The row outlives forgetting. Triggers keep the counts.
CREATE TABLE banks (
    bank           text COLLATE "C" PRIMARY KEY,
    pending        bigint NOT NULL DEFAULT 0,
    ingested       bigint NOT NULL DEFAULT 0, -- includes gave_up
    gave_up        bigint NOT NULL DEFAULT 0,
    duplicate      bigint NOT NULL DEFAULT 0,
    rejected       bigint NOT NULL DEFAULT 0,
    facts          bigint NOT NULL DEFAULT 0,
    unconsolidated bigint NOT NULL DEFAULT 0, -- excludes set_aside
    set_aside      bigint NOT NULL DEFAULT 0,
    observations   bigint NOT NULL DEFAULT 0  -- excludes history
) WITH (fillfactor = 50);

CREATE TABLE events (
    id           bigint PRIMARY KEY,
    bank         text COLLATE "C" NOT NULL,
    key          text COLLATE "C" NOT NULL, -- the id that publishers know
    state        text NOT NULL CHECK (state IN ('pending', 'ok', 'gave_up', 'duplicate')),
    -- A later version of the document took its place, and its chunks are gone.
    replaced     boolean NOT NULL DEFAULT false,
    duplicate_of text,
    role         text NOT NULL,
    name         text NOT NULL,
    context      text NOT NULL,
    document     text COLLATE "C" NOT NULL,
    time         timestamptz NOT NULL,
    utc_offset   integer NOT NULL, -- seconds
    tags         jsonb,            -- an array of strings
    metadata     json,
    content_hash bytea NOT NULL,
    fingerprint  bytea,            -- null unless others can duplicate this event
    published    bigint NOT NULL,  -- the broker's clock, in Unix nanoseconds
    last_seen    bigint NOT NULL,  -- the same, of its latest duplicate
    traceparent  text,
    UNIQUE (bank, key)
) WITH (fillfactor = 70);
CREATE INDEX events_fingerprint ON events (fingerprint) WHERE fingerprint IS NOT NULL;
-- With the last two columns, a replace reads a document's content and not its history.
CREATE INDEX events_document ON events (bank, document, replaced, duplicate_of) WHERE document <> '';

-- An event's content is its chunks, joined in order of (position, start).
CREATE TABLE chunks (
    id       bigint PRIMARY KEY,
    event    bigint NOT NULL,
    position integer NOT NULL,
    -- A chunk too large for the model is cut into pieces, which keep its
    -- position and hash. This is a piece's byte offset in the chunk.
    start    integer NOT NULL DEFAULT 0,
    hash     bytea, -- only in documents, to find what a replace left unchanged
    text     text NOT NULL
);
CREATE INDEX chunks_event ON chunks (event);

-- What was published before a cutoff has been forgotten or replaced.
CREATE TABLE cutoffs (
    bank      text COLLATE "C" NOT NULL,
    document  bytea NOT NULL, -- a hash of its id; empty for the whole bank
    forgotten bigint NOT NULL DEFAULT 0, -- the broker's clock, in Unix nanoseconds
    replaced  bigint NOT NULL DEFAULT 0,
    stated    timestamptz,    -- the timestamp that the current version stated
    parts     bytea,          -- a hash of that version's events
    PRIMARY KEY (bank, document)
);

-- The lists and conversations that were sent under an id to replace a document.
CREATE TABLE versions (
    bank     text COLLATE "C" NOT NULL,
    document bytea NOT NULL, -- a hash of its id
    id       bytea NOT NULL, -- a hash too
    parts    bytea NOT NULL, -- as in cutoffs, of the latest with this id
    PRIMARY KEY (bank, document, id)
);

CREATE TABLE rejections (
    id         bigint PRIMARY KEY DEFAULT nextval('ids'),
    bank       text COLLATE "C" NOT NULL,
    origin     text COLLATE "C" NOT NULL, -- the message, and the place in it
    key        text COLLATE "C" NOT NULL,
    document   text COLLATE "C" NOT NULL,
    cause      text NOT NULL,
    detail     text NOT NULL,
    body       bytea NOT NULL,
    published  bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (bank, origin)
);
CREATE INDEX rejections_age ON rejections (created_at);

-- Search terms carry a prefix made from the bank, so each bank has posting
-- lists of its own and a search never wades through those of the fleet.
CREATE TABLE facts (
    id          bigint PRIMARY KEY,
    bank        text COLLATE "C" NOT NULL,
    text        text NOT NULL,
    speaker     text NOT NULL,
    time        timestamptz NOT NULL,
    stated_at   timestamptz NOT NULL,
    sources     bigint[] NOT NULL, -- chunks
    in_document boolean NOT NULL,  -- some source belongs to a document
    tags        jsonb,
    traceparent text,
    terms       tsvector NOT NULL
);
CREATE INDEX facts_bank ON facts (bank, id);
CREATE INDEX facts_time ON facts (bank, time, id);
CREATE INDEX facts_sources ON facts USING gin (sources) WHERE in_document;
CREATE INDEX facts_terms ON facts USING gin (terms) WITH (gin_pending_list_limit = 512);

CREATE TABLE observations (
    id            bigint PRIMARY KEY,
    bank          text COLLATE "C" NOT NULL,
    text          text NOT NULL,
    time          timestamptz NOT NULL,
    stated_at     timestamptz NOT NULL,
    tags          jsonb,
    superseded_by bigint, -- null while current
    updated_at    timestamptz NOT NULL DEFAULT now(),
    terms         tsvector NOT NULL
);
CREATE INDEX observations_current ON observations (bank, id) WHERE superseded_by IS NULL;
CREATE INDEX observations_time ON observations (bank, time, id) WHERE superseded_by IS NULL;
CREATE INDEX observations_history ON observations (bank, superseded_by) WHERE superseded_by IS NOT NULL;
-- Consolidation probes this index many times a round, and each probe would
-- scan a pending list whole.
CREATE INDEX observations_terms ON observations USING gin (terms) WITH (fastupdate = off)
    WHERE superseded_by IS NULL;

CREATE TABLE evidence (
    observation bigint NOT NULL,
    fact        bigint NOT NULL,
    PRIMARY KEY (observation, fact)
);
CREATE INDEX evidence_fact ON evidence (fact);

-- Vectors of facts and observations. They are plain arrays, cast to pgvector's
-- type when compared, so that the schema is the same with or without it.
CREATE TABLE embeddings (
    id     bigint PRIMARY KEY,
    bank   text COLLATE "C" NOT NULL,
    fact   boolean NOT NULL, -- else an observation
    vector real[] NOT NULL
);
ALTER TABLE embeddings ALTER vector SET STORAGE MAIN;
CREATE INDEX embeddings_bank ON embeddings (bank, fact);

CREATE TABLE mental_models (
    id            bigint PRIMARY KEY DEFAULT nextval('ids'),
    bank          text COLLATE "C" NOT NULL,
    name          text COLLATE "C" NOT NULL,
    question      text NOT NULL,
    answer        text,
    evidence      bigint[] NOT NULL DEFAULT '{}', -- observations
    evidence_hash bytea,
    refreshed_at  timestamptz,
    UNIQUE (bank, name)
);

-- Owed work: a chunk to extract, a fact to consolidate, a mental model to
-- refresh, a fact or observation to embed, an outcome to deliver. A task has
-- the id of its subject. It is deleted when done, and stays when given up.
CREATE TABLE tasks (
    id          bigint NOT NULL,
    kind        text COLLATE "C" NOT NULL,
    bank        text COLLATE "C" NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    not_before  timestamptz NOT NULL DEFAULT now(),
    revision    integer NOT NULL DEFAULT 0, -- raised when it is owed again
    attempts    integer NOT NULL DEFAULT 0,
    strikes     integer NOT NULL DEFAULT 0,
    replays     integer NOT NULL DEFAULT 0,
    max_batch   integer NOT NULL DEFAULT 0,
    max_related integer NOT NULL DEFAULT -1,
    cause       text NOT NULL DEFAULT '',
    error       text NOT NULL DEFAULT '',
    doubted_at  timestamptz,
    gave_up_at  timestamptz,
    replay_at   timestamptz, -- when it is put back by itself, if ever
    payload     json, -- a webhook's body
    PRIMARY KEY (id, kind)
) WITH (fillfactor = 60, autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX tasks_owed ON tasks (bank, kind, not_before, id) WHERE gave_up_at IS NULL;
CREATE INDEX tasks_given_up ON tasks (bank, kind, id) WHERE gave_up_at IS NOT NULL;
CREATE INDEX tasks_replay ON tasks (replay_at) WHERE replay_at IS NOT NULL;

-- A row exists whenever its bank owes a task of its kind. It is
--   failed   if failed;
--   running  else, if lease_until is ahead;
--   waiting  else, if not_before is ahead;
--   queued   otherwise.
CREATE TABLE operations (
    bank        text COLLATE "C" NOT NULL,
    kind        text COLLATE "C" NOT NULL,
    owner       text NOT NULL DEFAULT '',
    fence       bigint NOT NULL DEFAULT 0,
    erased_in   bigint NOT NULL DEFAULT 0, -- the fence under which text was last erased
    lease_until timestamptz,
    retries     integer NOT NULL DEFAULT 0,
    not_before  timestamptz,
    woken       boolean NOT NULL DEFAULT false,
    failed      boolean NOT NULL DEFAULT false,
    cause       text NOT NULL DEFAULT '', -- a failure class, or over_budget
    last_error  text NOT NULL DEFAULT '',
    sweeps      integer NOT NULL DEFAULT 0,
    sweep_at    timestamptz, -- when its message is presumed lost
    updated_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (bank, kind)
) WITH (fillfactor = 50);

-- What all workers share about the model. Its row is the lock that makes
-- budgets exact, and is taken after any bank's.
CREATE TABLE fleet (
    only_row          boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    paused            boolean NOT NULL DEFAULT false,
    breaker           text NOT NULL DEFAULT 'closed' CHECK (breaker IN ('closed', 'probing', 'open')),
    failures          integer NOT NULL DEFAULT 0,
    cause             text NOT NULL DEFAULT '',
    last_error        text NOT NULL DEFAULT '',
    last_error_at     timestamptz,
    next_probe        timestamptz,
    probe_passed_at   timestamptz,
    probe_failed_at   timestamptz,
    throttled_until   timestamptz,
    spent_until       timestamptz,
    daily_tokens      bigint NOT NULL DEFAULT 20000000,
    bank_daily_tokens bigint NOT NULL DEFAULT 0,
    max_in_flight     integer NOT NULL DEFAULT 0
);
INSERT INTO fleet DEFAULT VALUES;

-- Model calls in flight, each with the tokens reserved for it. A round's call
-- lives as long as the lease with its fence, and a probe until expires_at.
-- Ids are random: new entries then land among the dead ones and clear them, so
-- the index, which every admission reads whole, stays small between vacuums.
CREATE TABLE calls (
    id         bigint PRIMARY KEY,
    bank       text COLLATE "C" NOT NULL,
    kind       text COLLATE "C" NOT NULL,
    fence      bigint NOT NULL,
    day        date NOT NULL,
    input      bigint NOT NULL,
    output     bigint NOT NULL,
    expires_at timestamptz
);

-- The ledger, by UTC day. Rows with an empty bank total the fleet, probes
-- included. A result is a failure class, ok, or lost.
CREATE TABLE usage (
    day    date NOT NULL,
    bank   text COLLATE "C" NOT NULL,
    kind   text COLLATE "C" NOT NULL,
    result text COLLATE "C" NOT NULL,
    calls  bigint NOT NULL,
    input  bigint NOT NULL,
    output bigint NOT NULL,
    cost   double precision NOT NULL,
    PRIMARY KEY (bank, day, kind, result)
) WITH (fillfactor = 70);

-- The fleet's throughput, by minute.
CREATE TABLE activity (
    minute       timestamptz PRIMARY KEY,
    extracted    bigint NOT NULL, -- events
    consolidated bigint NOT NULL, -- facts
    calls        bigint NOT NULL,
    input        bigint NOT NULL,
    output       bigint NOT NULL
);

-- Outcomes that are committed and not yet published.
CREATE TABLE outbox (
    id   bigint PRIMARY KEY DEFAULT nextval('ids'),
    bank text NOT NULL,
    type text NOT NULL,
    body json NOT NULL
);

-- Each counted table gets three statement triggers, which add the rows that a
-- statement wrote to their banks' counts and subtract those that it removed.
-- +goose StatementBegin
DO $do$
DECLARE
    counted record;
    change  record;
BEGIN
    FOR counted IN
        SELECT tbl,
               string_agg(format('coalesce(sum(sign) FILTER (WHERE %s), 0) AS %I', test, col), ', ') AS sums,
               string_agg(col, ', ') AS cols,
               string_agg(format('%1$I = b.%1$I + excluded.%1$I', col), ', ') AS sets,
               string_agg(format('d.%I <> 0', col), ' OR ') AS differs
        FROM (VALUES
            ('events', 'pending', $$state = 'pending'$$),
            ('events', 'ingested', $$state IN ('ok', 'gave_up')$$),
            ('events', 'gave_up', $$state = 'gave_up'$$),
            ('rejections', 'rejected', 'true'),
            ('facts', 'facts', 'true'),
            ('tasks', 'unconsolidated', $$kind = 'consolidate' AND gave_up_at IS NULL$$),
            ('tasks', 'set_aside', $$kind = 'consolidate' AND gave_up_at IS NOT NULL$$),
            ('observations', 'observations', 'superseded_by IS NULL')
        ) AS counts (tbl, col, test)
        GROUP BY tbl
    LOOP
        FOR change IN
            SELECT * FROM (VALUES
                ('insert', 'NEW TABLE AS added', 'SELECT 1 AS sign, * FROM added'),
                ('delete', 'OLD TABLE AS removed', 'SELECT -1 AS sign, * FROM removed'),
                ('update', 'NEW TABLE AS added OLD TABLE AS removed',
                    'SELECT 1 AS sign, * FROM added UNION ALL SELECT -1, * FROM removed')
            ) AS changes (verb, tables, source)
        LOOP
            EXECUTE format($f$
                CREATE FUNCTION count_%1$s_%2$s() RETURNS trigger LANGUAGE plpgsql AS $body$
                BEGIN
                    INSERT INTO banks AS b (bank, %8$s)
                    SELECT * FROM (SELECT bank, %3$s FROM (%4$s) s GROUP BY bank) d WHERE %5$s
                    ON CONFLICT (bank) DO UPDATE SET %6$s;
                    RETURN NULL;
                END $body$;
                CREATE TRIGGER count_%2$s AFTER %2$s ON %1$I REFERENCING %7$s
                    FOR EACH STATEMENT EXECUTE FUNCTION count_%1$s_%2$s()$f$,
                counted.tbl, change.verb, counted.sums, change.source, counted.differs,
                counted.sets, change.tables, counted.cols);
        END LOOP;
    END LOOP;
END $do$;
-- +goose StatementEnd
