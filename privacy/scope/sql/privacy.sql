-- name: keep_holds_steady
SELECT pg_advisory_xact_lock_shared(19796, 0) IS NULL

-- name: await_erasers
SELECT pg_advisory_xact_lock(19796, 0) IS NULL
