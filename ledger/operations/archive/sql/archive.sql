-- name: leaves
SELECT position, stream, aggregate_version, audit_hash FROM ledger_log WHERE position = ANY(%b::bigint[]) ORDER BY position

-- name: remove
SELECT ledger_remove_archived_v1(%s, %s) IS NULL

-- name: copy_references
COPY ledger_segment_references (term, first_position, offsets) FROM STDIN (FORMAT binary)

-- name: referring
SELECT log.event_id::text FROM ledger_segment_references reference, unnest(reference.offsets) AS step, LATERAL (
    SELECT event_id, kind FROM ledger_log WHERE position = reference.first_position + step OFFSET 0
) log
WHERE reference.term = %(term)s AND log.kind = ANY(%(kinds)s::int[]) AND log.event_id < %(before)s::uuid
ORDER BY reference.first_position DESC, log.event_id DESC LIMIT %(limit)s

-- name: next_referring
SELECT first_position + unnest(offsets) FROM (
    SELECT * FROM ledger_segment_references WHERE term = %s AND first_position > %s ORDER BY first_position LIMIT 1
) reference ORDER BY 1

-- name: holding
SELECT * FROM ledger_segments WHERE last_position IN (
    SELECT (SELECT min(last_position) FROM ledger_segments WHERE last_position >= wanted)
    FROM unnest(%s::bigint[]) AS wanted
) ORDER BY first_position
