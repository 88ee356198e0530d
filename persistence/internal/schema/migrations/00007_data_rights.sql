-- +goose Up

CALL lock_tables('observations');

-- The fleet's owner is ''. A null is unset, and the nearest level that sets a value wins.
CREATE TABLE settings (
    owner         text COLLATE "C" NOT NULL,
    level         text NOT NULL CHECK (level IN ('fleet', 'tenant', 'bank')),
    daily_tokens  bigint,
    max_in_flight integer,
    batch_wait    interval,
    instructions  text,
    mental_models jsonb,
    keep_for      interval, -- 0 keeps for ever
    paused        boolean,
    PRIMARY KEY (owner, level)
);

-- What intake must not store again. It holds hashes, and no text.
CREATE TABLE deletions (
    bank      text COLLATE "C" NOT NULL,
    content   bytea NOT NULL, -- a hash of the event's content, or of one chunk's text
    key       bytea NOT NULL, -- a hash of the event's id
    speaker   bytea NOT NULL, -- a hash of its document, role and name
    -- These sort by how much they remove: a chunk from sight, a chunk, the event.
    extent    text COLLATE "C" NOT NULL CHECK (extent IN ('corrected', 'part', 'whole')),
    time      timestamptz NOT NULL,
    last_seen bigint NOT NULL, -- as in events
    PRIMARY KEY (bank, content, key)
);

-- A bank that is being derived again. The rows with lower ids than "since" are the old ones.
CREATE TABLE rebuilds (
    bank  text COLLATE "C" PRIMARY KEY,
    since bigint NOT NULL
);
-- A stale observation is from before its bank's rebuild. Recall finds it, and no prompt shows it.
ALTER TABLE observations ADD COLUMN stale boolean NOT NULL DEFAULT false;

-- When each bank next has something to expire. A row may be early, but not late.
CREATE TABLE expiries (
    bank   text COLLATE "C" PRIMARY KEY,
    due_at timestamptz NOT NULL
);
CREATE INDEX expiries_due ON expiries (due_at);

-- How long a bank keeps its events, or null for ever.
-- +goose StatementBegin
CREATE FUNCTION keep_for(bank text) RETURNS interval LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN nullif(coalesce(
        (SELECT s.keep_for FROM settings s WHERE owner = bank COLLATE "C" AND level = 'bank'),
        (SELECT s.keep_for FROM settings s WHERE owner = tenant_of(bank) COLLATE "C" AND level = 'tenant'),
        (SELECT s.keep_for FROM settings s WHERE owner = '' AND level = 'fleet')), '0');
END $$;
-- +goose StatementEnd

-- When the oldest thing in a bank expires, or null if nothing will.
-- +goose StatementBegin
CREATE FUNCTION next_expiry(of_bank text) RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
DECLARE
    keep interval = keep_for(of_bank);
BEGIN
    IF keep IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN keep + least(
        (SELECT min(time) FROM events WHERE bank = of_bank COLLATE "C" AND NOT replaced AND duplicate_of IS NULL),
        (SELECT min(time) FROM events WHERE bank = of_bank COLLATE "C" AND (replaced OR duplicate_of IS NOT NULL)),
        (SELECT min(created_at) FROM rejections WHERE bank = of_bank COLLATE "C"));
END $$;
-- +goose StatementEnd

-- Schedules the banks that a row of settings covers. Like intake, it locks their rows in order.
-- +goose StatementBegin
CREATE FUNCTION schedule_expiry(owner text, level text) RETURNS void LANGUAGE sql AS $$
    INSERT INTO expiries AS x (bank, due_at)
    SELECT bank, due_at FROM (
        SELECT bank FROM banks WHERE level = 'bank' AND bank = owner COLLATE "C"
        UNION ALL SELECT bank FROM banks WHERE level = 'tenant' AND of_tenant(bank, owner)
        UNION ALL SELECT bank FROM banks WHERE level = 'fleet') covered, next_expiry(bank) due_at
    WHERE due_at IS NOT NULL ORDER BY bank
    ON CONFLICT (bank) DO UPDATE SET due_at = excluded.due_at WHERE excluded.due_at < x.due_at
$$;
-- +goose StatementEnd

-- Whoever changes a keep_for needs to do nothing more for it to take effect.
-- +goose StatementBegin
CREATE FUNCTION keep_for_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.keep_for IS DISTINCT FROM OLD.keep_for THEN
        PERFORM schedule_expiry(coalesce(NEW.owner, OLD.owner), coalesce(NEW.level, OLD.level));
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER keep_for_changed AFTER INSERT OR UPDATE OR DELETE ON settings
    FOR EACH ROW EXECUTE FUNCTION keep_for_changed();
