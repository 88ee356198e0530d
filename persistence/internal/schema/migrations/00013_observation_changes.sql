-- +goose Up

-- Triggers note which current observations a transaction has changed or removed, so that
-- its outcomes can name them. The notes are JSON objects, each after a comma, in a setting
-- that ends with the transaction. So they write no row, and older workers leave none behind.
CREATE FUNCTION note_observations(notes text) RETURNS text LANGUAGE sql STRICT AS $$
    SELECT set_config('retaind.observations', concat(current_setting('retaind.observations', true), notes), true)
$$;

-- Returns the notes since the last call, in order, as a JSON list.
-- +goose StatementBegin
CREATE FUNCTION take_observation_notes() RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    notes text := current_setting('retaind.observations', true);
BEGIN
    PERFORM set_config('retaind.observations', '', true);
    RETURN concat('[', substr(notes, 2), ']');
END $$;
-- +goose StatementEnd

CALL lock_tables('observations');

-- An update counts if it changes what a reader is shown. EXCEPT finds those rows, because a
-- join's plan, cached when the statements were small, could take quadratic time.
-- +goose StatementBegin
DO $do$
DECLARE
    shown constant text := 'bank, id, superseded_by, text, time, stated_at, tags, updated_at';
    change record;
BEGIN
    FOR change IN
        SELECT * FROM (VALUES
            ('insert', 'NEW TABLE AS added', 'SELECT bank, id, true AS current FROM added WHERE superseded_by IS NULL'),
            ('delete', 'OLD TABLE AS removed', 'SELECT bank, id, false AS current FROM removed WHERE superseded_by IS NULL'),
            ('update', 'NEW TABLE AS added OLD TABLE AS removed', format(
                'SELECT bank, id, superseded_by IS NULL AS current FROM (SELECT %1$s FROM added EXCEPT SELECT %1$s FROM removed) differing', shown))
        ) AS changes (verb, tables, source)
    LOOP
        EXECUTE format($f$
            CREATE FUNCTION note_observations_%1$s() RETURNS trigger LANGUAGE plpgsql AS $body$
            BEGIN
                PERFORM note_observations(string_agg(',' || note, '')) FROM (
                    SELECT json_build_object('bank', bank, 'current', current, 'observations', array_agg(id))::text AS note
                    FROM (%3$s) s GROUP BY bank, current) notes;
                RETURN NULL;
            END $body$;
            CREATE TRIGGER note_%1$s AFTER %1$s ON observations REFERENCING %2$s
                FOR EACH STATEMENT EXECUTE FUNCTION note_observations_%1$s()$f$,
            change.verb, change.tables, change.source);
    END LOOP;
END $do$;
-- +goose StatementEnd
