-- name: add
INSERT INTO ledger_import_tallies AS tally (run, shape, seen) SELECT %s::uuid, * FROM unnest(%b::text[], %b::int[])
ON CONFLICT (run, shape) DO UPDATE SET seen = tally.seen + excluded.seen
RETURNING shape, seen

-- name: forget
DELETE FROM ledger_import_tallies WHERE run = %s::uuid OR run < %s
