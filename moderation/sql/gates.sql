-- name: suspensions
SELECT user_id, valid_from, least(valid_to, revoked_at) FROM moderation_suspension WHERE user_id = ANY(%s::text[])

-- name: lock_changes
SELECT id, lock_changes FROM content_thread WHERE id = ANY(%s::text[]) AND lock_changes <> '{}'
