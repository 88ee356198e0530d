-- +goose NO TRANSACTION
-- +goose Up

-- Workers keep writing while this is built. A build that is interrupted leaves an
-- invalid index behind, so it is dropped first.
DROP INDEX CONCURRENTLY IF EXISTS observations_withheld;
CREATE INDEX CONCURRENTLY observations_withheld ON observations (bank, id) WHERE withheld_at IS NOT NULL;
