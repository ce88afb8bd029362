-- name: events
-- In one snapshot, so that their sum never falls while the relay moves events from one to the other.
SELECT (SELECT coalesce(max(position) + 1, 0) FROM ledger_log), (SELECT count(*) FROM ledger_outbox)
