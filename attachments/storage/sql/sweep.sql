-- name: recorded
-- Any one of the three is enough: the head, an event, or the position of an archived event.
SELECT wanted.stream
FROM unnest(%b::bytea[]) AS wanted (stream)
WHERE EXISTS (SELECT FROM ledger_heads AS head WHERE head.stream = wanted.stream AND head.version > 0)
   OR EXISTS (SELECT FROM ledger_events AS event WHERE event.stream = wanted.stream)
   OR EXISTS (SELECT FROM ledger_log AS entry WHERE entry.stream = wanted.stream)
