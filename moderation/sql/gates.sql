-- Behind a subquery the planner cannot see the array's length, so it keeps one plan instead of planning each call.

-- name: suspensions
SELECT user_id, valid_from, least(valid_to, revoked_at) FROM moderation_suspension WHERE user_id = ANY((SELECT %b::text[])::text[])

-- name: lock_changes
SELECT id, lock_changes FROM content_thread WHERE id = ANY((SELECT %b::text[])::text[]) AND lock_changes <> '{}'
