-- name: one
SELECT {columns} FROM {table} WHERE id = %s

-- name: many
SELECT {columns} FROM {table} WHERE id = ANY(%b::text[])

-- name: of_head
SELECT {columns} FROM {table} WHERE id = head.aggregate_id AND head.aggregate_type = {type} AND head.fork_id = 'main'

-- name: versioned
SELECT xmin::text AS row_version, {columns} FROM {table} WHERE id = head.aggregate_id

-- name: lock_version
SELECT FROM {table} WHERE id = %s AND xmin = %s::xid FOR NO KEY UPDATE

-- name: upsert
INSERT INTO {table} ({columns}) SELECT {values} FROM appended
ON CONFLICT (id) DO UPDATE SET ({columns}) = ({excluded})

-- name: copy
COPY {table} ({columns}) FROM STDIN

-- name: remove
DELETE FROM {table} WHERE id = ANY(%b::text[])
