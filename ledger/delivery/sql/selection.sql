-- name: kinds
SELECT kind.id, aggregate_type, event_type, latest.position FROM ledger_kinds kind, LATERAL (
    SELECT position FROM ledger_log WHERE (kind, position) >= (kind.id, 0) AND (kind, position) < (kind.id + 1, 0)
    ORDER BY kind DESC, position DESC LIMIT 1
) latest
