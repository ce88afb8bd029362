-- name: find
SELECT digest, id FROM ledger_kinds WHERE digest = ANY(%b::bytea[])

-- name: add
INSERT INTO ledger_kinds (digest, aggregate_type, event_type) VALUES (%s, %s, %s) RETURNING id

-- name: count_days
INSERT INTO ledger_daily_counts AS counted (day, events) SELECT * FROM unnest(%b::date[], %b::bigint[])
ON CONFLICT (day) DO UPDATE SET events = counted.events + excluded.events

-- name: count_releases
INSERT INTO ledger_releases AS counted (kind_id, schema_version, app_version, events)
SELECT * FROM unnest(%b::int[], %b::int[], %b::text[], %b::bigint[])
ON CONFLICT (kind_id, schema_version, app_version) DO UPDATE SET events = counted.events + excluded.events
