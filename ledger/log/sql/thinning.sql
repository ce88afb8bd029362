-- name: thin
SELECT ledger_thin_checkpoints_v1(%s, %s::bigint[], %s::integer)
