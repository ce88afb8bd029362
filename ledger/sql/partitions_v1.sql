-- A migration runs this file, so it never changes after its release. A new version gets a new file.
--
-- `ledger_events` is partitioned by the number in its `partition` column. That column's default names the open
-- partition, which is the highest. So a write finds a partition whatever its id, the clock or the background tasks do.

-- The functions below keep this search path, in which a temporary table cannot stand in for a real one.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

-- Moves the heads over the events that a statement stored, and queues main's for the relay.
--
-- This is what makes a version unique, in all partitions and the archive. A chain's new versions must come next after
-- its head, or else they are taken for a new chain, which the heads' primary key refuses. A head never goes back.
CREATE FUNCTION ledger_move_heads_v1() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    one record;
    is_sound boolean;
BEGIN
    -- The commonest write is one event of main at a head that exists. These plain statements start faster than the general one.
    SELECT event_id, stream, aggregate_version AS version, audit_hash, partition,
        length(payload) + coalesce(length(metadata), 0) AS size
    INTO one FROM stored WHERE fork_id = 'main' AND aggregate_version > 0 AND NOT EXISTS (SELECT FROM stored OFFSET 1);
    IF FOUND THEN
        UPDATE ledger_heads
        SET version = one.version, audit_hash = one.audit_hash, largest = greatest(largest, one.size),
            first_partition = least(CASE WHEN version > 0 THEN first_partition END, one.partition),
            last_partition = greatest(last_partition, one.partition)
        WHERE stream = one.stream AND fork_id = 'main' AND version = one.version - 1
            AND NOT EXISTS (SELECT FROM ledger_log WHERE stream = one.stream AND aggregate_version >= one.version);
        IF FOUND THEN
            INSERT INTO ledger_outbox (event_id, partition) VALUES (one.event_id, one.partition);
            RETURN NULL;
        END IF;
    END IF;
    WITH chain AS (
        SELECT stream, fork_id, min(aggregate_type COLLATE "C") AS aggregate_type, min(aggregate_id COLLATE "C") AS aggregate_id,
            min(aggregate_version) AS first, max(aggregate_version) AS last,
            count(*) AS events, count(DISTINCT aggregate_version) AS versions,
            (array_agg(audit_hash ORDER BY aggregate_version DESC))[1] AS audit_hash,
            max(length(payload) + coalesce(length(metadata), 0)) AS largest,
            min(partition) AS first_partition, max(partition) AS last_partition
        FROM stored GROUP BY stream, fork_id
    ), moved AS (
        UPDATE ledger_heads head
        SET version = chain.last, audit_hash = chain.audit_hash, largest = greatest(head.largest, chain.largest),
            first_partition = least(CASE WHEN head.version > 0 THEN head.first_partition END, chain.first_partition),
            last_partition = greatest(head.last_partition, chain.last_partition)
        -- The plan is kept while the table grows. With ANY, the only one is a lookup for each chain.
        FROM chain WHERE head.stream = ANY(ARRAY[chain.stream]) AND head.fork_id = chain.fork_id AND head.version = chain.first - 1
        RETURNING head.stream, head.fork_id
    ), created AS (
        -- In one order, so that two batches that start the same chains do not deadlock.
        INSERT INTO ledger_heads (
            stream, fork_id, aggregate_type, aggregate_id, version, audit_hash, largest, first_partition, last_partition
        )
        SELECT stream, fork_id, aggregate_type, aggregate_id, last, audit_hash, largest, first_partition, last_partition
        FROM chain WHERE (stream, fork_id) NOT IN (TABLE moved) ORDER BY stream
    )
    SELECT bool_and(
        first > 0 AND events = versions AND events = last - first + 1
        -- Even a head that was tampered with does not open a sealed version again.
        AND (SELECT true FROM ledger_log WHERE stream = chain.stream AND aggregate_version >= chain.first LIMIT 1) IS NULL
    ) INTO is_sound FROM chain;
    IF NOT is_sound THEN
        RAISE EXCEPTION 'a version is repeated or left out' USING ERRCODE = 'unique_violation', TABLE = 'ledger_events';
    END IF;
    INSERT INTO ledger_outbox (event_id, partition) SELECT event_id, partition FROM stored WHERE fork_id = 'main';
    RETURN NULL;
END $$;

CREATE FUNCTION ledger_count_removals_v1() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO ledger_removals AS counted (partition, events) SELECT partition, count(*) FROM removed GROUP BY 1 ORDER BY 1
    ON CONFLICT (partition) DO UPDATE SET events = counted.events + excluded.events;
    RETURN NULL;
END $$;

-- A statement fires the triggers of the table that it names and no other, so the parent and each partition have them all.
CREATE FUNCTION ledger_add_triggers_v1(events regclass) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    EXECUTE format($triggers$
        CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON %1$s
            FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_change();
        CREATE OR REPLACE TRIGGER guarded_removal BEFORE DELETE ON %1$s
            FOR EACH STATEMENT WHEN (NOT ledger_may_remove()) EXECUTE FUNCTION ledger_refuse_change();
        CREATE TRIGGER count_removals AFTER DELETE ON %1$s REFERENCING OLD TABLE AS removed
            FOR EACH STATEMENT EXECUTE FUNCTION ledger_count_removals_v1();
        CREATE TRIGGER move_heads AFTER INSERT ON %1$s REFERENCING NEW TABLE AS stored
            FOR EACH STATEMENT EXECUTE FUNCTION ledger_move_heads_v1();
    $triggers$, events);
END $$;

CREATE FUNCTION ledger_partitions_v1() RETURNS TABLE (number integer, name regclass, is_open boolean)
LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT number, oid::regclass, number = max(number) OVER () FROM (
        SELECT oid, split_part(relname, '_', 3)::integer AS number
        FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = 'ledger_events'::regclass
    ) found ORDER BY number
$$;

-- An empty table that can become a partition. No name is used twice: `pg_dump` takes its snapshot before its locks, and
-- would otherwise dump a replaced partition as empty.
CREATE FUNCTION ledger_new_partition_v1(number integer) RETURNS regclass LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    name text := format('ledger_events_%s_%s', number, left(gen_random_uuid()::text, 8));
BEGIN
    -- With the check, attaching it takes no scan.
    EXECUTE format(
        'CREATE TABLE %1$I (LIKE ledger_events INCLUDING ALL, PRIMARY KEY (event_id), CHECK (partition = %2$s));'
        'ALTER TABLE %1$I ALTER partition SET DEFAULT %2$s', name, number
    );
    RETURN name;
END $$;

CREATE FUNCTION ledger_attach_partition_v1(number integer, name regclass) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM ledger_add_triggers_v1(name);
    EXECUTE format('ALTER TABLE ledger_events ATTACH PARTITION %s FOR VALUES IN (%s)', name, number);
    EXECUTE format('ALTER TABLE ONLY ledger_events ALTER partition SET DEFAULT %s', (SELECT max(each.number) FROM ledger_partitions_v1() each));
END $$;

-- Waits for the transactions that use the events now. Unlike a wait for a lock, it makes nobody queue.
CREATE FUNCTION ledger_await_transactions_v1(deadline timestamptz) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    awaited text[];
BEGIN
    LOOP
        awaited := ARRAY(
            SELECT virtualtransaction FROM pg_locks
            WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
                AND relation = 'ledger_events'::regclass AND pid IS DISTINCT FROM pg_backend_pid()
                AND (awaited IS NULL OR virtualtransaction = ANY(awaited))
        );
        IF clock_timestamp() > deadline THEN
            RAISE EXCEPTION 'a long transaction is using ledger_events' USING ERRCODE = 'lock_not_available';
        END IF;
        EXIT WHEN awaited = '{}';
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;

-- Locks the parent and one partition. Writers queue behind a try, so it is short, and none is made that is bound to fail.
CREATE FUNCTION ledger_lock_events_v1(name regclass, patience interval) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET lock_timeout = '200ms' AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + patience;
BEGIN
    LOOP
        PERFORM ledger_await_transactions_v1(deadline);
        BEGIN
            EXECUTE format('LOCK ONLY ledger_events, %s', name);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(1);
        END;
    END LOOP;
END $$;

-- One change to the partitions at a time, and each sees all that is committed. An older snapshot would lose rows.
CREATE FUNCTION ledger_take_partitions_turn_v1() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE EXCEPTION 'partitions change only in a read committed transaction' USING ERRCODE = 'invalid_transaction_state';
    END IF;
    PERFORM pg_advisory_xact_lock(19790, 0);
END $$;

-- The two functions that the runtime role may use follow. Neither can lose or change an event.

-- Opens the next partition, if this one is still the open one.
CREATE FUNCTION ledger_close_partition_v1(closing integer, patience interval) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    fresh regclass;
BEGIN
    PERFORM ledger_take_partitions_turn_v1();
    IF EXISTS (SELECT FROM ledger_partitions_v1() WHERE number = closing AND is_open) THEN
        fresh := ledger_new_partition_v1(closing + 1);
        PERFORM ledger_lock_events_v1(fresh, patience);
        PERFORM ledger_attach_partition_v1(closing + 1, fresh);
    END IF;
END $$;

-- Drops a closed partition. Any rows that it still has are first copied to a table that takes its place.
-- Meanwhile they can be read, and writers, who use the open partition, go on.
CREATE FUNCTION ledger_compact_partition_v1(compacting integer, patience interval) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET row_security = off AS $$
DECLARE
    worn regclass;
    fresh regclass;
BEGIN
    PERFORM ledger_take_partitions_turn_v1();
    SELECT name INTO worn FROM ledger_partitions_v1() WHERE number = compacting AND NOT is_open;
    IF worn IS NULL THEN
        RETURN;
    END IF;
    -- No copy is made in vain while a backup runs.
    PERFORM ledger_await_transactions_v1(clock_timestamp() + patience);
    EXECUTE format('LOCK %s IN EXCLUSIVE MODE', worn);
    IF EXISTS (SELECT FROM ledger_events WHERE partition = compacting) THEN
        fresh := ledger_new_partition_v1(compacting);
        EXECUTE format('INSERT INTO %s SELECT * FROM ledger_events WHERE partition = %s', fresh, compacting);
        EXECUTE format('ANALYZE %s', fresh);
    END IF;
    DELETE FROM ledger_removals WHERE partition = compacting;
    PERFORM ledger_lock_events_v1(worn, patience);
    EXECUTE format('DROP TABLE %s', worn);
    IF fresh IS NOT NULL THEN
        PERFORM ledger_attach_partition_v1(compacting, fresh);
    END IF;
END $$;

REVOKE ALL ON FUNCTION ledger_close_partition_v1, ledger_compact_partition_v1 FROM PUBLIC;

-- The table of 0.1.0 becomes partition 0. Its rows stay where they are, and are read twice: for the check and for an index.
ALTER TABLE ledger_events RENAME TO ledger_events_0;
ALTER INDEX ledger_events_pkey RENAME TO ledger_events_0_pkey;
ALTER INDEX ledger_events_actor_id RENAME TO ledger_events_0_actor_id;
ALTER INDEX ledger_events_subject_id RENAME TO ledger_events_0_subject_id;
ALTER INDEX ledger_events_correlation_id RENAME TO ledger_events_0_correlation_id;
ALTER INDEX ledger_events_causation_id RENAME TO ledger_events_0_causation_id;
-- A unique index would be locked in each batch's own order, before the heads, and so make batches deadlock.
-- A payload that fits in a page stays in its row, which takes less room than a second table's rows and index.
ALTER TABLE ledger_events_0
    DROP CONSTRAINT ledger_events_version, ADD partition integer NOT NULL DEFAULT 0, ALTER payload SET STORAGE MAIN;

CREATE TABLE ledger_events (LIKE ledger_events_0 INCLUDING DEFAULTS INCLUDING STORAGE) PARTITION BY LIST (partition);
CREATE INDEX ledger_events_version ON ledger_events (stream, aggregate_version);
CREATE INDEX ledger_events_actor_id ON ledger_events (actor_id, event_id) WHERE actor_id IS NOT NULL;
CREATE INDEX ledger_events_subject_id ON ledger_events (subject_id, event_id) WHERE subject_id IS NOT NULL;
CREATE INDEX ledger_events_correlation_id ON ledger_events (correlation_id, event_id) WHERE correlation_id IS NOT NULL;
CREATE INDEX ledger_events_causation_id ON ledger_events (causation_id, event_id) WHERE causation_id IS NOT NULL;
SELECT ledger_add_triggers_v1('ledger_events'), ledger_attach_partition_v1(0, 'ledger_events_0');

-- Whoever could use the old table can use the new one.
DO $$
DECLARE
    given record;
BEGIN
    FOR given IN SELECT * FROM aclexplode((SELECT relacl FROM pg_class WHERE oid = 'ledger_events_0'::regclass)) LOOP
        EXECUTE format(
            'GRANT %s ON ledger_events TO %s', given.privilege_type,
            CASE WHEN given.grantee = 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END
        );
    END LOOP;
END $$;

-- It was bound to the old table.
CREATE OR REPLACE FUNCTION ledger_may_remove() RETURNS boolean LANGUAGE sql STABLE RETURN
    coalesce(current_setting('ledger.removing', true), '') = 'on'
    AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'ledger_events'::regclass), 'USAGE');

CREATE FUNCTION ledger_refuse_rewind_v1() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'a head never goes back: % is refused', TG_OP USING ERRCODE = 'integrity_constraint_violation';
END $$;

CREATE TRIGGER only_forward AFTER UPDATE ON ledger_heads FOR EACH ROW
    WHEN (NEW.version < OLD.version) EXECUTE FUNCTION ledger_refuse_rewind_v1();
CREATE TRIGGER same_chain BEFORE UPDATE OF stream, fork_id ON ledger_heads
    FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_rewind_v1();
CREATE TRIGGER guarded_removal AFTER DELETE ON ledger_heads FOR EACH ROW
    WHEN (OLD.version > 0 AND NOT ledger_may_remove()) EXECUTE FUNCTION ledger_refuse_rewind_v1();
CREATE TRIGGER keep_rows BEFORE TRUNCATE ON ledger_heads FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse_rewind_v1();
ALTER TABLE ledger_heads SET (fillfactor = 90);

-- Django made it for LIKE, which the primary key serves as well in the "C" collation.
DROP INDEX ledger_data_keys_key_id_cf4b2837_like;

-- So that a process of 0.1.0 that was left running records nothing more.
DROP FUNCTION ledger_append_v1;

-- Chains and stores one event of main. Returns its version and hash, or null if its key is
-- used or its version is not the expected one: the recorder then decides why, by its usual rules.
CREATE FUNCTION ledger_append_v2(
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
        ON CONFLICT DO NOTHING RETURNING version, audit_hash INTO last_version, last_hash;
        EXIT WHEN FOUND;
    END LOOP;
    IF expected <> last_version THEN
        RETURN NULL;
    END IF;
    own_hash := sha256(last_hash || int8send(last_version + 1) || content);
    IF own_key IS NOT NULL THEN
        INSERT INTO ledger_idempotency (key_hash, event_id, given) VALUES (own_key, (field->>0)::uuid, given) ON CONFLICT DO NOTHING;
        IF NOT FOUND THEN
            RETURN NULL;
        END IF;
    END IF;
    INSERT INTO ledger_events (
        event_id, fork_id, aggregate_type, aggregate_id, event_type, schema_version, occurred_at, created_at,
        actor_id, subject_id, idempotency_key, correlation_id, causation_id, app_version, recorded_by, origin,
        payload, metadata, stream, aggregate_version, previous_hash, audit_hash
    ) VALUES (
        (field->>0)::uuid, field->>1, field->>2, field->>3, field->>4, (field->>5)::integer, (field->>6)::timestamptz,
        (field->>7)::timestamptz, field->>8, field->>9, field->>10, field->>11, field->>12, field->>13, field->>14, field->>15,
        payload, metadata, own_stream, last_version + 1, last_hash, own_hash
    );
    RETURN int4send(last_version + 1) || own_hash;
END $$;
