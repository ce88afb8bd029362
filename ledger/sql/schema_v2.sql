-- A migration runs this file, so it never changes after its release. A new version gets a new file.

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_lookups
    FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_change();

-- Shares the guards' locks, and then reads under them: the current master key's id, those of the probes that name an
-- aggregate or a lookup, and the live data keys. Returns nothing if a lock is busy. A plain query could not do both,
-- because its snapshot would be older than its locks.
CREATE FUNCTION ledger_guarded_read_v1(slots integer[], probes bytea[], streams bytea[], owners text[])
RETURNS TABLE (found bytea, owner text, key_id text, master_id text, wrapped bytea)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF EXISTS (SELECT FROM unnest(slots) AS slot WHERE NOT pg_try_advisory_xact_lock_shared(19788, slot)) THEN
        RETURN;
    END IF;
    RETURN QUERY
    SELECT NULL::bytea, NULL::text, NULL::text, installed.master_id, NULL::bytea FROM ledger_installation installed
    UNION ALL
    SELECT probe, NULL, NULL, NULL, NULL FROM unnest(probes) AS probe WHERE coalesce(
        (SELECT version > 0 FROM ledger_heads WHERE stream = probe),
        (SELECT true FROM ledger_lookups WHERE key = probe LIMIT 1)
    )
    UNION ALL
    SELECT live.* FROM unnest(streams, owners) AS wanted (stream, owner), LATERAL (
        SELECT key.stream, key.owner, key.key_id COLLATE "default", key.master_id, key.wrapped FROM ledger_data_keys key
        WHERE key.stream = wanted.stream AND key.owner = wanted.owner AND key.erased_at IS NULL OFFSET 0
    ) live;
END $$;
