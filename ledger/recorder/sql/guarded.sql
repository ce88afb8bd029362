-- name: read
SELECT * FROM ledger_guarded_read_v1(%s::int[], %b::bytea[], %b::bytea[], %b::text[]) WHERE {reads_committed}

-- name: reads_committed
SELECT {reads_committed}
