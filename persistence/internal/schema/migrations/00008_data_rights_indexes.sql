-- +goose NO TRANSACTION
-- +goose Up

-- Each of these holds the rows that facts_sources and events_time leave out.
DROP INDEX CONCURRENTLY IF EXISTS facts_loose_sources;
CREATE INDEX CONCURRENTLY facts_loose_sources ON facts USING gin (sources) WITH (gin_pending_list_limit = 512) WHERE NOT in_document;
DROP INDEX CONCURRENTLY IF EXISTS events_without_content;
CREATE INDEX CONCURRENTLY events_without_content ON events (bank, time) WHERE replaced OR duplicate_of IS NOT NULL;
