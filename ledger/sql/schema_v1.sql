-- A migration runs this file, so it never changes after its release. A new version gets a new file.

CREATE FUNCTION ledger_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only: % is refused', TG_TABLE_NAME, TG_OP USING ERRCODE = 'integrity_constraint_violation';
END $$;

-- Events leave only through the guarded functions that wipe a fork and archive a segment. Those run as the
-- table's owner, check their own conditions, and set `ledger.removing` for their duration.
CREATE FUNCTION ledger_may_remove() RETURNS boolean LANGUAGE sql STABLE RETURN
    coalesce(current_setting('ledger.removing', true), '') = 'on'
    AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'ledger_events'::regclass), 'USAGE');

CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON ledger_events
    FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_change();
CREATE TRIGGER guarded_removal BEFORE DELETE ON ledger_events
    FOR EACH STATEMENT WHEN (NOT ledger_may_remove()) EXECUTE FUNCTION ledger_refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_log
    FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_checkpoints
    FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON ledger_idempotency
    FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_change();
CREATE TRIGGER guarded_removal BEFORE DELETE ON ledger_idempotency
    FOR EACH STATEMENT WHEN (NOT ledger_may_remove()) EXECUTE FUNCTION ledger_refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_requests
    FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_change();
CREATE TRIGGER keep_rows BEFORE DELETE OR TRUNCATE ON ledger_data_keys
    FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_change();

-- Heads are updated in place, and the outbox is a queue.
ALTER TABLE ledger_heads SET (fillfactor = 80);
ALTER TABLE ledger_outbox SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);

-- How often each shape of line has come up in a running import.
CREATE UNLOGGED TABLE ledger_import_tallies (
    run uuid, shape text COLLATE "C", seen integer NOT NULL, PRIMARY KEY (run, shape)
);

-- Chains and stores one event of main. Returns its version and hash, or null if its key is
-- used or its version is not the expected one: the recorder then decides why, by its usual rules.
CREATE FUNCTION ledger_append_v1(
    content bytea, payload bytea, metadata bytea, own_stream bytea, expected integer, own_key bytea, given smallint
) RETURNS bytea LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    -- The envelope follows the two digests in the hashed content.
    field jsonb := convert_from(substr(content, 65), 'UTF8');
    last_version integer;
    last_hash bytea;
    own_hash bytea;
BEGIN
    LOOP
        SELECT version, audit_hash INTO last_version, last_hash FROM ledger_heads WHERE stream = own_stream FOR UPDATE;
        EXIT WHEN FOUND;
        INSERT INTO ledger_heads (stream, fork_id, aggregate_type, aggregate_id, version, audit_hash, largest)
        VALUES (own_stream, field->>1, field->>2, field->>3, 0, decode(repeat('00', 32), 'hex'), 0)
        ON CONFLICT DO NOTHING;
    END LOOP;
    IF expected <> last_version THEN
        RETURN NULL;
    END IF;
    own_hash := sha256(last_hash || int8send(last_version + 1) || content);
    IF own_key IS NOT NULL THEN
        INSERT INTO ledger_idempotency (key_hash, event_id, created_at, aggregate_version, given, audit_hash)
        VALUES (own_key, (field->>0)::uuid, (field->>7)::timestamptz, last_version + 1, given, own_hash)
        ON CONFLICT DO NOTHING;
        IF NOT FOUND THEN
            RETURN NULL;
        END IF;
    END IF;
    UPDATE ledger_heads
    SET version = last_version + 1, audit_hash = own_hash, largest = greatest(largest, length(payload) + coalesce(length(metadata), 0))
    WHERE stream = own_stream;
    INSERT INTO ledger_events (
        event_id, fork_id, aggregate_type, aggregate_id, event_type, schema_version, occurred_at, created_at,
        actor_id, subject_id, idempotency_key, correlation_id, causation_id, app_version, recorded_by, origin,
        payload, metadata, stream, aggregate_version, previous_hash, audit_hash
    ) VALUES (
        (field->>0)::uuid, field->>1, field->>2, field->>3, field->>4, (field->>5)::integer, (field->>6)::timestamptz,
        (field->>7)::timestamptz, field->>8, field->>9, field->>10, field->>11, field->>12, field->>13, field->>14, field->>15,
        payload, metadata, own_stream, last_version + 1, last_hash, own_hash
    );
    INSERT INTO ledger_outbox (event_id) VALUES ((field->>0)::uuid);
    RETURN int4send(last_version + 1) || own_hash;
END $$;
