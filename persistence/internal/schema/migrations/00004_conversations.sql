-- +goose Up

CALL lock_tables('operations, cutoffs, events, facts, observations');

-- While batch_until is set, an operation's new tasks wait for more to share their call,
-- and batched counts them. A flushed operation does not wait.
ALTER TABLE operations ADD COLUMN batch_until timestamptz,
    ADD COLUMN batched integer NOT NULL DEFAULT 0,
    ADD COLUMN flushed boolean NOT NULL DEFAULT false;
-- The table holds only pending work, so this is quick.
CREATE INDEX operations_batch ON operations (batch_until) WHERE batch_until IS NOT NULL;

-- What was published by this time does not wait. It is set only for a whole bank.
ALTER TABLE cutoffs ADD COLUMN flushed bigint NOT NULL DEFAULT 0;

-- An event that has had a failed attempt is never shown as background.
ALTER TABLE events ADD COLUMN failed boolean NOT NULL DEFAULT false;

-- The zone, in seconds, in which it was stated. It is null in the rows of older workers.
ALTER TABLE facts ADD COLUMN utc_offset integer;
ALTER TABLE observations ADD COLUMN utc_offset integer;
