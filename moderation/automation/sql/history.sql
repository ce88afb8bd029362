-- name: versions
SELECT asked.place, found.aggregate_version
FROM unnest(%b::bytea[], %b::bigint[]) WITH ORDINALITY AS asked (stream, position, place), LATERAL (
    SELECT aggregate_version FROM ledger_log WHERE stream = asked.stream AND position + 0 <= asked.position
    ORDER BY aggregate_version DESC LIMIT 1
) found

-- name: add
INSERT INTO automation_entry AS kept (position, kind, at, member_id, target, reference, value, digest)
SELECT * FROM unnest(
    %b::bigint[], %b::text[], %b::timestamptz[], %b::text[], %b::bytea[], %b::text[], %b::float8[], %b::bytea[]
) ON CONFLICT (position) DO UPDATE SET digest = excluded.digest WHERE kept.digest IS NULL AND excluded.digest IS NOT NULL

-- name: note_end
INSERT INTO ledger_job_bookmarks AS mark (kind, place) SELECT unnest(%s::text[]), to_jsonb(%s::bigint)
ON CONFLICT (kind) DO UPDATE SET place = greatest(mark.place, excluded.place)

-- name: posts
SELECT asked.place, (
    SELECT count(*) FROM (
        SELECT FROM automation_entry WHERE member_id = asked.member_id AND kind = 'post'
        AND at > asked.since AND at <= asked.at AND position + 0 <= asked.horizon LIMIT %s
    ) counted
)
FROM unnest(%b::int[], %b::text[], %b::timestamptz[], %b::timestamptz[], %b::bigint[])
    AS asked (place, member_id, since, at, horizon)

-- name: copies
SELECT asked.place, (
    SELECT count(*) FROM (
        SELECT FROM automation_entry WHERE digest = asked.digest AND target <> asked.target
        AND at > asked.at - interval '1 hour' AND at <= asked.at AND position + 0 <= asked.horizon LIMIT %s
    ) counted
)
FROM unnest(%b::int[], %b::bytea[], %b::bytea[], %b::timestamptz[], %b::bigint[])
    AS asked (place, digest, target, at, horizon)

-- name: compare
INSERT INTO automation_comparison AS kept (job_id, target, upheld, matched, matched_by_other, example)
SELECT %s::uuid, decode(target, 'hex'), upheld, matched, matched_by_other, example::jsonb
FROM unnest(%b::text[], %b::bool[], %b::bool[], %b::bool[], %b::text[])
    AS found (target, upheld, matched, matched_by_other, example)
ON CONFLICT (job_id, target) DO UPDATE SET
    matched = kept.matched OR excluded.matched, matched_by_other = kept.matched_by_other OR excluded.matched_by_other,
    example = CASE WHEN kept.matched THEN kept.example ELSE excluded.example END
