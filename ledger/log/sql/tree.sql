-- name: size
SELECT coalesce(max(position) + 1, 0) FROM ledger_log

-- name: latest_checkpoint
SELECT note FROM ledger_checkpoints ORDER BY id DESC LIMIT 1

-- name: nodes
SELECT position, audit_hash, nodes FROM ledger_log WHERE position = ANY(%b::bigint[])
