-- +goose Up

CALL lock_tables('installation');

-- Finding what has no vector means reading every fact. A worker does that at start only if
-- one with no embedder has been running since the last such scan began.
ALTER TABLE installation ADD COLUMN vectors_scanned_at timestamptz, ADD COLUMN unembedded_until timestamptz;
