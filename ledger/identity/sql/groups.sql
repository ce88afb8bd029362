-- name: lock
INSERT INTO auth_group (name) VALUES (%s) ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING id

-- name: set_permissions
WITH dropped AS (
    DELETE FROM auth_group_permissions WHERE group_id = %(group)s AND permission_id <> ALL(%(permissions)s::int[])
)
INSERT INTO auth_group_permissions (group_id, permission_id) SELECT %(group)s, unnest(%(permissions)s::int[])
ON CONFLICT DO NOTHING

-- name: remove
WITH removed AS (DELETE FROM auth_group WHERE name = ANY(%s::text[]) RETURNING id)
DELETE FROM auth_group_permissions WHERE group_id IN (SELECT id FROM removed)
