CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_segments
    FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_change();

-- Which events of a segment name an actor, a correlation or a cause. Offsets count from its first position.
CREATE TABLE ledger_segment_references (
    term bigint, first_position bigint, offsets smallint[] NOT NULL, PRIMARY KEY (term, first_position)
);

-- Deletes a segment's events. `read_back` is the SHA-256 of the audit hashes that its file's rows gave, by position.
CREATE FUNCTION ledger_remove_archived_v1(first bigint, read_back bytea) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    last bigint := (SELECT last_position FROM ledger_segments WHERE first_position = first);
    removed bigint;
BEGIN
    IF last IS NULL OR (first > 0 AND NOT EXISTS (SELECT FROM ledger_segments WHERE last_position = first - 1)) THEN
        RAISE EXCEPTION 'no segment continues the archive at position %', first USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    IF NOT EXISTS (SELECT FROM ledger_checkpoints WHERE size > last) THEN
        RAISE EXCEPTION 'no checkpoint covers position %', last USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    IF read_back IS DISTINCT FROM (
        SELECT sha256(string_agg(audit_hash, '' ORDER BY position)) FROM ledger_log WHERE position BETWEEN first AND last
    ) THEN
        RAISE EXCEPTION 'the segment at position % does not hold what was sealed', first USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    PERFORM set_config('ledger.removing', 'on', true);
    DELETE FROM ledger_events WHERE event_id = ANY(ARRAY(SELECT event_id FROM ledger_log WHERE position BETWEEN first AND last));
    GET DIAGNOSTICS removed = ROW_COUNT;
    PERFORM set_config('ledger.removing', '', true);
    IF removed <> last - first + 1 THEN
        RAISE EXCEPTION 'the events of the segment at position % are not all here', first USING ERRCODE = 'integrity_constraint_violation';
    END IF;
END $$;

REVOKE ALL ON FUNCTION ledger_remove_archived_v1 FROM PUBLIC;
-- A caller's temporary table must not stand in for one of these.
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION ledger_remove_archived_v1 SET search_path = %I, pg_temp', current_schema());
END $$;
