-- name: hit
INSERT INTO identity_ratewindow AS open (key, scope, hits, ends_at)
VALUES (%(key)s, %(scope)s, 1, now() + make_interval(secs => %(seconds)s))
ON CONFLICT (key) DO UPDATE SET
    hits = CASE WHEN open.ends_at <= now() THEN 1 ELSE least(open.hits, %(limit)s + 1) + 1 END,
    ends_at = CASE WHEN open.ends_at <= now() THEN excluded.ends_at ELSE open.ends_at END
RETURNING hits, least(extract(epoch FROM ends_at - now()), %(seconds)s)::float8
