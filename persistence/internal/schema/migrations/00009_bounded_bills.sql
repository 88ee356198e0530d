-- +goose Up

-- A provider is a URL, a model and a key, and its id is a hash of them. Each has a breaker
-- and a throttle. Workers of the first release keep their one breaker in the fleet's row.
CREATE TABLE providers (
    id              text COLLATE "C" PRIMARY KEY,
    name            text NOT NULL,
    kinds           text[] COLLATE "C", -- of the operations that it serves
    in_use_until    timestamptz NOT NULL DEFAULT now(), -- workers keep this ahead
    breaker         text NOT NULL DEFAULT 'closed' CHECK (breaker IN ('closed', 'probing', 'open')),
    failures        integer NOT NULL DEFAULT 0,
    throttles       integer NOT NULL DEFAULT 0,
    cause           text NOT NULL DEFAULT '',
    last_error      text NOT NULL DEFAULT '',
    last_error_at   timestamptz,
    failing_since   timestamptz,
    next_probe      timestamptz,
    probe_passed_at timestamptz,
    probe_failed_at timestamptz,
    throttled_until timestamptz
) WITH (fillfactor = 50);

-- What each operation has wasted on its latest day with a failure; see policy.Waste.
CREATE TABLE waste (
    bank     text COLLATE "C" NOT NULL,
    kind     text COLLATE "C" NOT NULL,
    day      date NOT NULL,
    tokens   bigint NOT NULL,
    through  timestamptz,
    calls    integer NOT NULL,
    retry_at timestamptz,
    new_at   timestamptz,
    PRIMARY KEY (bank, kind)
);

-- The ledger again, by model. Rows with an empty bank total the fleet. It is a table of its
-- own because older workers rely on the key of usage.
CREATE TABLE model_usage (
    bank         text COLLATE "C" NOT NULL,
    day          date NOT NULL,
    model        text COLLATE "C" NOT NULL, -- empty for the lost call of an older worker
    calls        bigint NOT NULL,
    input        bigint NOT NULL,
    output       bigint NOT NULL,
    cached_input bigint NOT NULL, -- this and cache_write are parts of input
    cache_write  bigint NOT NULL,
    reasoning    bigint NOT NULL, -- a part of output
    cost         double precision NOT NULL,
    stripe       smallint NOT NULL DEFAULT 0, -- the fleet has several rows, as in fleet_usage
    PRIMARY KEY (bank, day, model, stripe)
) WITH (fillfactor = 70);

CALL lock_tables('tasks, observations, mental_models, fleet, calls');

ALTER TABLE fleet ADD COLUMN outage_at timestamptz;
ALTER TABLE calls ADD COLUMN model text NOT NULL DEFAULT '', ADD COLUMN cost double precision;

ALTER TABLE tasks ADD COLUMN throttles integer NOT NULL DEFAULT 0,
    ADD COLUMN awaits_provider text COLLATE "C", -- whose probe settles doubted_at
    ADD COLUMN vector real[]; -- of its text as a search, kept for its retries

-- An observation that makes calls fail is withheld from prompts.
ALTER TABLE observations ADD COLUMN fact_key bigint, -- a hash of its latest fact
    ADD COLUMN withheld_at timestamptz, ADD COLUMN withheld_cause text, ADD COLUMN withheld_error text;

-- While its last answer was a failure: a hash of what it was asked about, and how often
-- that has changed since the first failure.
ALTER TABLE mental_models ADD COLUMN failed_hash bytea, ADD COLUMN changes integer NOT NULL DEFAULT 0;

-- All that a replay can put back.
CREATE VIEW failures AS
    SELECT id, kind, bank, cause, error, attempts, replays, gave_up_at, payload FROM tasks WHERE gave_up_at IS NOT NULL
    UNION ALL
    SELECT id, 'withheld' COLLATE "C", bank, withheld_cause, withheld_error, 0, 0, withheld_at, NULL
    FROM observations WHERE withheld_at IS NOT NULL AND superseded_by IS NULL;
