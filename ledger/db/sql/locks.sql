-- The first number keeps these advisory locks apart from other programs'.

-- name: share
SELECT pg_advisory_xact_lock_shared(19788, slot) IS NULL FROM unnest(%s::int[]) AS slot

-- name: exclude
SELECT pg_advisory_xact_lock(19788, slot) IS NULL FROM unnest(%s::int[]) AS slot

-- name: serialize
SELECT pg_advisory_xact_lock(19789, %s::int) IS NULL

-- name: try_serialize
SELECT pg_try_advisory_xact_lock(19789, %s::int)

-- name: share_name
SELECT pg_advisory_xact_lock_shared(19789, %s::int) IS NULL
