-- name: members
-- An accent can be stored as part of its letter or after it.
SELECT mention.name, member.id FROM unnest(%b::text[]) AS mention (name), LATERAL (
    SELECT id FROM identity_member
    WHERE upper(username) = ANY(ARRAY[upper(name), upper(normalize(name, NFC)), upper(normalize(name, NFD))])
        AND created_at <= %s
    ORDER BY username = mention.name DESC, created_at, id LIMIT 1
) member

-- name: any_missing
-- A sample: the members whom a replay reaches last, and the first to register, in case members are rare.
SELECT EXISTS (
    SELECT FROM (
        (
            SELECT aggregate_id FROM (SELECT * FROM ledger_heads ORDER BY stream DESC LIMIT 1000) last
            WHERE aggregate_type = 'user' AND fork_id = 'main' AND version > 0 LIMIT 3
        ) UNION ALL
        SELECT (SELECT aggregate_id FROM ledger_heads WHERE stream = first.stream) FROM ledger_kinds wanted, LATERAL (
            SELECT stream FROM ledger_log
            WHERE (kind, position) >= (wanted.id, 0) AND (kind, position) < (wanted.id + 1, 0)
            ORDER BY kind, position LIMIT 3
        ) first WHERE wanted.event_type = 'user.registered' AND wanted.aggregate_type = 'user'
    ) sample WHERE (SELECT true FROM identity_member WHERE id = sample.aggregate_id) IS NULL
)
