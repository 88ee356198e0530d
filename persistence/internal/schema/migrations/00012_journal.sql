-- +goose Up

-- A row for each change that was copied to the journal. It commits with its change, so an
-- entry whose receipt is missing is one that this database has lost.
CREATE TABLE receipts (
    id         bigint PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- The entry, until the journal has it. Events need none, as they come again until it has.
    unsent     bytea
);
CREATE INDEX receipts_unsent ON receipts (id) WHERE unsent IS NOT NULL;
CREATE INDEX receipts_age ON receipts (created_at);

-- How much of the journal this database is known to hold. It goes back when the database does.
CREATE TABLE checkpoint (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    began    boolean NOT NULL DEFAULT false, -- there has been an epoch
    journal  text NOT NULL DEFAULT '',       -- differs each time that the journal is made anew
    position bigint NOT NULL DEFAULT 0,
    saved_at timestamptz
) WITH (fillfactor = 10);
INSERT INTO checkpoint DEFAULT VALUES;

-- The time since the database last could have lost commits. Being unlogged, the row
-- survives no crash and reaches no replica. The column server catches the other cases.
CREATE UNLOGGED TABLE epoch (
    only_row  boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    server    text NOT NULL,
    name      text NOT NULL,
    recovered boolean NOT NULL
);

-- The epochs that began with something missing.
CREATE TABLE recoveries (
    epoch     text PRIMARY KEY,
    time      timestamptz NOT NULL DEFAULT now(),
    reapplied bigint NOT NULL DEFAULT 0,
    lost      text[] NOT NULL DEFAULT '{}' -- sentences for the operator
);

-- This changes with a restart, a failover, and a restore into a running server.
CREATE FUNCTION this_server() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT extract(epoch FROM pg_postmaster_start_time())::text || ' ' || 'epoch'::regclass::oid::text
        || ' ' || (SELECT oid FROM pg_database WHERE datname = current_database())::text
$$;

-- Fails unless the database may be changed: once it has recovered, or by the recovery
-- of the named epoch. It returns the time, which every transaction needs.
-- +goose StatementBegin
CREATE FUNCTION check_epoch(recovering text) RETURNS timestamptz LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM epoch WHERE only_row AND server = this_server() AND CASE recovering WHEN '' THEN recovered ELSE name = recovering END;
    IF NOT FOUND THEN
        RAISE 'Postgres has restarted, failed over or been restored, and is yet to be checked for lost changes' USING ERRCODE = 'RD001';
    END IF;
    RETURN clock_timestamp();
END $$;
-- +goose StatementEnd

-- Moves the ids past any that a lost stretch of time can have used, so that no id or fence
-- repeats. They jump to the microseconds since 2026, which JSON holds exactly for 280 years.
-- It runs as its owner, so that workers need no right to set the sequence.
CREATE FUNCTION skip_lost_ids() RETURNS void LANGUAGE sql SECURITY DEFINER AS $$
    SELECT setval('ids', clock) FROM (SELECT (extract(epoch FROM clock_timestamp() - '2026-01-01Z') * 1e6)::bigint) now (clock)
    WHERE clock > nextval('ids') + 1000000
$$;
-- +goose StatementBegin
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION skip_lost_ids() SET search_path = %I, pg_temp', current_schema());
END $$;
-- +goose StatementEnd
