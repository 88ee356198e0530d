-- +goose Up

-- These statements change only the catalog, but each needs its table to itself
-- for a moment, and workers queue behind it while it waits. So the wait is kept
-- short, and tried again until it falls between two transactions.
-- +goose StatementBegin
DO $$
BEGIN
    SET LOCAL lock_timeout = '200ms';
    LOOP
        BEGIN
            LOCK TABLE events, chunks IN ACCESS EXCLUSIVE MODE;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
END $$;
-- +goose StatementEnd

-- A chunk holds readable text, and is searched by its terms. Both columns are
-- null in a chunk that an older worker wrote. Its text is then still as it was
-- sent, and neither the model nor recall may see it until it has been indexed.
ALTER TABLE chunks ADD COLUMN bank text COLLATE "C", ADD COLUMN terms tsvector;

-- The content as it was sent, if that differs from the event's chunks.
ALTER TABLE events ADD COLUMN original text;

-- A replaced event keeps no content. A trigger sees to it, since older workers
-- replace events too.
-- +goose StatementBegin
CREATE FUNCTION drop_original() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.original = NULL;
    RETURN NEW;
END $$;
-- +goose StatementEnd
CREATE TRIGGER drop_original BEFORE UPDATE OF replaced ON events
    FOR EACH ROW WHEN (NEW.replaced AND NEW.original IS NOT NULL) EXECUTE FUNCTION drop_original();
