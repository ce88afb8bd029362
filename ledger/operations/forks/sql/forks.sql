-- name: remove_chains
SELECT ledger_wipe_fork_v1(%s, %s::integer)

-- name: count_chains
SELECT count(*) FROM ledger_heads WHERE fork_id = %s AND fork_id <> 'main'
