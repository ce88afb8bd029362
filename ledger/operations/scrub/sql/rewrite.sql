-- name: may_replace
-- Whether this role can, and whether a copy would lose nothing: no view, policy or publication.
SELECT pg_has_role(relowner, 'USAGE') AND has_database_privilege(current_database(), 'CREATE')
    AND relkind = 'r' AND reltablespace = 0 AND relreplident = 'd' AND NOT relrowsecurity AND NOT relispartition
    AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = own.oid AND contype = 'p')
    AND NOT EXISTS (
        SELECT FROM pg_constraint JOIN pg_class referring ON referring.oid = conrelid
        WHERE confrelid = own.oid AND NOT pg_has_role(referring.relowner, 'USAGE')
    )
    AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = own.oid AND (attacl IS NOT NULL OR attidentity <> ''))
    AND NOT EXISTS (SELECT FROM pg_publication_tables WHERE (schemaname, tablename) = (current_schema(), relname))
    AND NOT EXISTS (
        SELECT FROM pg_depend LEFT JOIN pg_class part ON classid = 'pg_class'::regclass AND part.oid = objid
        WHERE refclassid = 'pg_class'::regclass AND refobjid = own.oid AND coalesce(part.relkind, '') NOT IN ('i', 't')
            AND classid <> ALL('{pg_type, pg_constraint, pg_trigger, pg_attrdef}'::regclass[])
    )
FROM pg_class own WHERE oid = %(table)s::regclass

-- name: columns
SELECT
    string_agg(quote_ident(attname), ', ' ORDER BY attnum),
    string_agg(quote_ident(attname), ', ' ORDER BY attnum) FILTER (WHERE attnum = ANY(conkey)),
    string_agg(attname || ' ' || format_type(atttypid, atttypmod) || attnotnull, ', ' ORDER BY attnum)
FROM pg_attribute JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
WHERE attrelid = %(table)s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''

-- name: indexes
-- The statements that give the copy the table's indexes, and its wishes about statistics.
SELECT statement FROM (
    SELECT 1, coalesce(
        'ALTER TABLE ' || %(copy)s || ' ADD CONSTRAINT ' || quote_ident(conname) || ' ' || pg_get_constraintdef(pg_constraint.oid),
        'CREATE ' || CASE WHEN indisunique THEN 'UNIQUE ' ELSE '' END || 'INDEX ' || quote_ident(relname) || ' ON ' || %(copy)s
            || substring(pg_get_indexdef(indexrelid) FROM ' USING .*')
    )
    FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid LEFT JOIN pg_constraint ON conindid = indexrelid AND contype <> 'f'
    WHERE indrelid = %(table)s::regclass AND indisvalid
    UNION ALL
    SELECT 2, format('ALTER INDEX ledger_scrub.%%I ALTER %%s SET STATISTICS %%s', relname, attnum, attstattarget)
    FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid JOIN pg_attribute ON attrelid = indexrelid
    WHERE indrelid = %(table)s::regclass AND indisvalid AND indkey[attnum - 1] = 0 AND attstattarget >= 0
    UNION ALL
    SELECT 2, format('ALTER TABLE %%s ALTER %%I SET STATISTICS %%s', %(copy)s::text, attname, attstattarget)
    FROM pg_attribute WHERE attrelid = %(table)s::regclass AND attnum > 0 AND NOT attisdropped AND attstattarget >= 0
) steps (step, statement) ORDER BY step, statement

-- name: trappings
-- The statements that give the copy, once it has the table's name, its owner, options, grants, triggers and foreign keys.
SELECT statement FROM pg_class own, LATERAL (
    SELECT 1, format('ALTER TABLE %%s OWNER TO %%s', own.oid::regclass, relowner::regrole)
    UNION ALL
    SELECT 2, format('ALTER TABLE %%s RESET (autovacuum_enabled)', own.oid::regclass)
    UNION ALL
    SELECT 3, format('ALTER TABLE %%s SET (%%s)', own.oid::regclass, option) FROM unnest(reloptions) AS option
    UNION ALL
    SELECT DISTINCT 4, format('REVOKE ALL ON %%s FROM %%s', own.oid::regclass, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
    FROM aclexplode((SELECT relacl FROM pg_class WHERE oid = %(copy)s::regclass)) WHERE grantee <> own.relowner
    UNION ALL
    SELECT 5, format(
        'GRANT %%s ON %%s TO %%s %%s', privilege_type, own.oid::regclass, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
        CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END
    ) FROM aclexplode(relacl)
    UNION ALL
    SELECT 6, pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = own.oid AND NOT tgisinternal AND tgname <> 'ledger_scrub'
    UNION ALL
    SELECT 7, format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE contype = 'f' AND own.oid IN (conrelid, confrelid)
) steps (step, statement) WHERE own.oid = %(table)s::regclass ORDER BY step

-- name: prepare
CREATE SCHEMA ledger_scrub;
CREATE TABLE {copy} (LIKE {table} INCLUDING ALL EXCLUDING INDEXES EXCLUDING STATISTICS) WITH (autovacuum_enabled = false);
CREATE UNLOGGED TABLE ledger_scrub."changed rows" AS SELECT {key} FROM {table} WITH NO DATA;
CREATE FUNCTION ledger_scrub.note_change() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog AS $$
BEGIN
    IF TG_OP <> 'INSERT' THEN
        INSERT INTO ledger_scrub."changed rows" SELECT {key} FROM (SELECT OLD.*) AS changed;
    END IF;
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO ledger_scrub."changed rows" SELECT {key} FROM (SELECT NEW.*) AS changed;
    END IF;
    RETURN NULL;
END $$

-- name: watch
CREATE TRIGGER ledger_scrub AFTER INSERT OR UPDATE OR DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION ledger_scrub.note_change()

-- name: fill
INSERT INTO {copy} ({columns}) SELECT {columns} FROM {table}

-- name: catch_up
-- In one snapshot. The planner knows nothing of the list, and must not answer by reading a whole table.
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
ANALYZE ledger_scrub."changed rows";
DELETE FROM {copy} WHERE ({key}) IN (TABLE ledger_scrub."changed rows");
INSERT INTO {copy} ({columns}) SELECT {columns} FROM {table} WHERE ({key}) IN (TABLE ledger_scrub."changed rows");
DELETE FROM ledger_scrub."changed rows"

-- name: swap
DROP TABLE {table} CASCADE;
ALTER TABLE {copy} SET SCHEMA {schema}
