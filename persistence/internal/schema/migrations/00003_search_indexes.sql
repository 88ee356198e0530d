-- +goose NO TRANSACTION
-- +goose Up

-- Workers keep writing while these are built. A build that is interrupted leaves
-- an invalid index behind, so each is dropped first.

DROP INDEX CONCURRENTLY IF EXISTS chunks_terms;
CREATE INDEX CONCURRENTLY chunks_terms ON chunks USING gin (terms) WITH (gin_pending_list_limit = 512);

-- A bank's events by time, and the turns of each conversation in order.
DROP INDEX CONCURRENTLY IF EXISTS events_time;
CREATE INDEX CONCURRENTLY events_time ON events (bank, time, id) WHERE NOT replaced AND duplicate_of IS NULL;
DROP INDEX CONCURRENTLY IF EXISTS events_turns;
CREATE INDEX CONCURRENTLY events_turns ON events (bank, document, published, id) WHERE NOT replaced AND duplicate_of IS NULL;

-- What the background indexing has left to do. Terms of the first version have
-- no positions. These indexes empty out, and then cost a write nothing.
DROP INDEX CONCURRENTLY IF EXISTS chunks_unindexed;
CREATE INDEX CONCURRENTLY chunks_unindexed ON chunks (event) WHERE terms IS NULL;
DROP INDEX CONCURRENTLY IF EXISTS facts_unindexed;
CREATE INDEX CONCURRENTLY facts_unindexed ON facts (id) WHERE terms = strip(terms);
DROP INDEX CONCURRENTLY IF EXISTS observations_unindexed;
CREATE INDEX CONCURRENTLY observations_unindexed ON observations (id) WHERE terms = strip(terms) AND superseded_by IS NULL;
