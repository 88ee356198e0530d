-- +goose Up

-- A statement that changes only the catalog still needs its table to itself for a
-- moment, and workers queue behind it while it waits. A migration calls this first,
-- with a list of tables. It keeps each wait short, and tries until it has them all.
-- +goose StatementBegin
CREATE PROCEDURE lock_tables(tables text) LANGUAGE plpgsql SET lock_timeout = '200ms' AS $$
BEGIN
    LOOP
        BEGIN
            EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', tables);
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
END $$;
-- +goose StatementEnd

CALL lock_tables('events, chunks');

-- A chunk holds readable text, and is searched by its terms. Both columns are
-- null in a chunk that an older worker wrote. Its text is then still as it was
-- sent, and neither the model nor recall may see it until it has been indexed.
-- The name "bank" would make queries that join chunks to events ambiguous.
ALTER TABLE chunks ADD COLUMN event_bank text COLLATE "C", ADD COLUMN terms tsvector;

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

-- The tags that all events behind a fact or an observation share. Those behind
-- an observation include the events of what it superseded. No two rows share an
-- id, so the id is tried as both. The nested arrays keep every step a lookup by key.
-- +goose StatementBegin
CREATE FUNCTION shared_tags(bank text, id bigint) RETURNS jsonb LANGUAGE sql STABLE SET jit = off AS $$
    WITH RECURSIVE lineage (id) AS (
        SELECT $2
        UNION
        SELECT unnest(ARRAY(SELECT o.id FROM observations o WHERE o.bank = $1 AND o.superseded_by = l.id)) FROM lineage l
    ), behind AS (
        SELECT e.tags FROM events e WHERE e.id = ANY (ARRAY(
            SELECT c.event FROM chunks c WHERE c.id = ANY (ARRAY(
                SELECT unnest(f.sources) FROM facts f WHERE f.id = ANY ($2 || ARRAY(
                    SELECT fact FROM evidence WHERE observation = ANY (ARRAY(SELECT l.id FROM lineage l))))))))
    )
    SELECT jsonb_agg(tag ORDER BY tag COLLATE "C") FROM (
        SELECT tag FROM behind, jsonb_array_elements_text(tags) tag
        GROUP BY tag HAVING count(*) = (SELECT count(*) FROM behind)) shared
$$;
-- +goose StatementEnd

-- The tags of a fact or an observation, whoever wrote it. An older worker, whose
-- terms have no positions, stores the tags that any source has.
-- +goose StatementBegin
CREATE FUNCTION safe_tags(bank text, id bigint, tags jsonb, terms tsvector) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN tags IS NULL OR terms <> strip(terms) THEN tags ELSE shared_tags(bank, id) END
$$;
-- +goose StatementEnd
