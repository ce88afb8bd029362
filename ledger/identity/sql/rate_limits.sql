-- name: hit
INSERT INTO identity_ratewindow AS open (key, scope, hits, ends_at)
VALUES (%(key)s, %(scope)s, 1, now() + make_interval(secs => %(seconds)s))
ON CONFLICT (key) DO UPDATE SET
    hits = CASE WHEN open.ends_at <= now() THEN 1 ELSE least(open.hits, %(limit)s + 1) + 1 END,
    ends_at = CASE WHEN open.ends_at <= now() THEN excluded.ends_at ELSE open.ends_at END
RETURNING hits, least(extract(epoch FROM ends_at - now()), %(seconds)s)::float8

-- name: give_back
UPDATE identity_ratewindow SET hits = hits - 1 WHERE key = %s AND hits BETWEEN 1 AND %s

-- name: clear
DELETE FROM identity_ratewindow WHERE key = %s

-- name: clear_all
DELETE FROM identity_ratewindow WHERE scope = %s

-- name: drop_ended
DELETE FROM identity_ratewindow WHERE ends_at <= now()
