-- name: one
SELECT {columns} FROM {table} WHERE id = %s

-- name: many
SELECT {columns} FROM {table} WHERE id = ANY(%b::text[])

-- name: upsert
INSERT INTO {table} ({columns}) VALUES ({values}) ON CONFLICT (id) DO UPDATE SET ({columns}) = ({excluded})

-- name: remove
DELETE FROM {table} WHERE id = ANY(%s::text[])
