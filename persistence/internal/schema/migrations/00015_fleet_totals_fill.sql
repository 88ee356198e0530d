-- +goose NO TRANSACTION
-- +goose Up

-- This adds what the totals lack. It reads one snapshot, so workers need not stop, and it may be repeated.
INSERT INTO totals
SELECT sum(sign * pending), sum(sign * ingested), sum(sign * gave_up), sum(sign * duplicate), sum(sign * rejected), sum(sign * facts),
    sum(sign * unconsolidated), sum(sign * set_aside), sum(sign * observations), sum(sign * operations)
FROM (
    SELECT -1 AS sign, * FROM totals
    UNION ALL SELECT 1, pending, ingested, gave_up, duplicate, rejected, facts, unconsolidated, set_aside, observations, 0 FROM banks
    UNION ALL SELECT 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, count(*) FROM operations) parts;

-- With these, nothing that runs on a timer reads every bank's rows. A build that is
-- interrupted leaves an invalid index behind, so each is dropped first.
DROP INDEX CONCURRENTLY IF EXISTS operations_sweep;
CREATE INDEX CONCURRENTLY operations_sweep ON operations (sweep_at)
    WHERE batch_until IS NULL OR not_before IS NOT NULL OR lease_until IS NOT NULL OR cause <> '' OR failed; -- active_operations
DROP INDEX CONCURRENTLY IF EXISTS usage_age;
CREATE INDEX CONCURRENTLY usage_age ON usage (day) WHERE bank <> '';
DROP INDEX CONCURRENTLY IF EXISTS model_usage_age;
CREATE INDEX CONCURRENTLY model_usage_age ON model_usage (day) WHERE bank <> '';
