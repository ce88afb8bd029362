-- A migration runs this file, so it never changes after its release. A new version gets a new file.

SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON ledger_checkpoints
    FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_change();
CREATE TRIGGER guarded_removal BEFORE DELETE ON ledger_checkpoints
    FOR EACH STATEMENT WHEN (NOT ledger_may_remove()) EXECUTE FUNCTION ledger_refuse_change();

-- The one way that a checkpoint leaves: it is over a day old, it is not the first, and the next one covers it and has
-- the same origin and UTC day. Returns how many left.
CREATE FUNCTION ledger_thin_checkpoints_v1(before timestamptz, kept_sizes bigint[], most integer) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    removed integer;
BEGIN
    PERFORM set_config('ledger.removing', 'on', true);
    DELETE FROM ledger_checkpoints WHERE id = ANY(ARRAY(
        SELECT id FROM (
            SELECT id, size, row_number() OVER later > 1 AND lead(size) OVER later >= size
                AND (lead(origin) OVER later, lead(day) OVER later) = (origin, day) AS is_covered
            FROM ledger_checkpoints, split_part(note, E'\n', 1) AS origin, date(created_at AT TIME ZONE 'UTC') AS day
            WHERE created_at < least(before, now() - interval '1 day') WINDOW later AS (ORDER BY id)
        ) old WHERE is_covered AND size <> ALL(kept_sizes) LIMIT most
    ));
    GET DIAGNOSTICS removed = ROW_COUNT;
    PERFORM set_config('ledger.removing', '', true);
    RETURN removed;
END $$;

REVOKE ALL ON FUNCTION ledger_thin_checkpoints_v1 FROM PUBLIC;
