-- The function below keeps this search path, in which a temporary table cannot stand in for a real one.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

-- The one way that a fork's events leave. It takes whole chains, so what remains always verifies, and returns
-- how many. An idempotency key's hash is derived as in `ledger.recorder.drafts`.
CREATE OR REPLACE FUNCTION ledger_wipe_fork_v1(fork text, chains integer) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    streams bytea[];
BEGIN
    IF fork = 'main' OR NOT EXISTS (SELECT FROM ledger_forks WHERE name = fork AND status = 'wiping') THEN
        RAISE EXCEPTION 'only a fork that is being wiped can lose events' USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    streams := ARRAY(SELECT stream FROM ledger_heads WHERE fork_id = fork AND fork_id <> 'main' ORDER BY stream LIMIT chains);
    PERFORM set_config('ledger.removing', 'on', true);
    WITH removed AS (
        DELETE FROM ledger_events WHERE stream = ANY(streams) AND fork_id = fork RETURNING event_id, idempotency_key
    )
    DELETE FROM ledger_idempotency used USING removed, unnest(ARRAY['caller', 'import']) AS namespace
    WHERE used.event_id = removed.event_id AND used.key_hash = substr(sha256(
        convert_to(fork, 'UTF8') || '\000'::bytea || convert_to(namespace, 'UTF8') || '\000'::bytea
        || convert_to(removed.idempotency_key, 'UTF8')
    ), 1, 16);
    DELETE FROM ledger_heads WHERE stream = ANY(streams);
    PERFORM set_config('ledger.removing', '', true);
    RETURN cardinality(streams);
END $$;
