-- +goose Up

-- The fleet's lines of the ledger, each spread over several rows, so that workers don't
-- queue on one. They are part of usage, so older workers count them in the budget too.
CREATE TABLE fleet_usage (
    stripe smallint NOT NULL,
    CHECK (bank = ''),
    PRIMARY KEY (bank, day, kind, result, stripe)
) INHERITS (usage) WITH (fillfactor = 30);

-- These rows add up to the counts of all banks, and to the number of operations. Each
-- statement that changes those adds a row, which needs no lock. The sweep merges the rows.
CREATE TABLE totals (
    pending        bigint NOT NULL DEFAULT 0,
    ingested       bigint NOT NULL DEFAULT 0,
    gave_up        bigint NOT NULL DEFAULT 0,
    duplicate      bigint NOT NULL DEFAULT 0,
    rejected       bigint NOT NULL DEFAULT 0,
    facts          bigint NOT NULL DEFAULT 0,
    unconsolidated bigint NOT NULL DEFAULT 0,
    set_aside      bigint NOT NULL DEFAULT 0,
    observations   bigint NOT NULL DEFAULT 0,
    operations     bigint NOT NULL DEFAULT 0
) WITH (vacuum_truncate = off);

-- This leaves out the operations that do nothing but wait to batch, which may be those of
-- most banks. Their own timer ends that wait, so the sweep and the fleet's status skip them.
CREATE VIEW active_operations AS SELECT * FROM operations
    WHERE batch_until IS NULL OR not_before IS NOT NULL OR lease_until IS NOT NULL OR cause <> '' OR failed;

-- No transaction may still be counting in the old way when this one commits.
CALL lock_tables('banks, operations');

-- The triggers that keep each bank's counts now add to the totals as well.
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
               string_agg(format('sum(%I)', col), ', ') AS totals,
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
                ('insert', 'SELECT 1 AS sign, * FROM added'),
                ('delete', 'SELECT -1 AS sign, * FROM removed'),
                ('update', 'SELECT 1 AS sign, * FROM added UNION ALL SELECT -1, * FROM removed')
            ) AS changes (verb, source)
        LOOP
            EXECUTE format($f$
                CREATE OR REPLACE FUNCTION count_%1$s_%2$s() RETURNS trigger LANGUAGE plpgsql AS $body$
                BEGIN
                    WITH changed AS (SELECT * FROM (SELECT bank, %3$s FROM (%4$s) s GROUP BY bank) d WHERE %5$s),
                        fleet AS (INSERT INTO totals (%7$s) SELECT %8$s FROM changed HAVING count(*) > 0)
                    INSERT INTO banks AS b (bank, %7$s) SELECT * FROM changed
                    ON CONFLICT (bank) DO UPDATE SET %6$s;
                    RETURN NULL;
                END $body$$f$,
                counted.tbl, change.verb, counted.sums, change.source, counted.differs, counted.sets, counted.cols, counted.totals);
        END LOOP;
    END LOOP;
END $do$;
-- +goose StatementEnd

-- Most duplicates leave no row, so workers write that count themselves.
-- +goose StatementBegin
CREATE FUNCTION count_duplicates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO totals (duplicate) VALUES (NEW.duplicate - coalesce(OLD.duplicate, 0));
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER count_insert AFTER INSERT ON banks FOR EACH ROW WHEN (NEW.duplicate <> 0) EXECUTE FUNCTION count_duplicates();
CREATE TRIGGER count_update AFTER UPDATE OF duplicate ON banks FOR EACH ROW EXECUTE FUNCTION count_duplicates();

-- +goose StatementBegin
CREATE FUNCTION count_operations() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO totals (operations) SELECT count(*) * TG_ARGV[0]::int FROM changed HAVING count(*) > 0;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER count_insert AFTER INSERT ON operations REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION count_operations('1');
CREATE TRIGGER count_delete AFTER DELETE ON operations REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION count_operations('-1');
