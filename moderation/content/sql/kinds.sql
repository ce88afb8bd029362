-- name: distinct
-- It skips along the index from each kind to the next, where DISTINCT would read every item.
WITH RECURSIVE found AS (
    SELECT min(kind) AS kind FROM content_item
    UNION ALL
    SELECT (SELECT min(kind) FROM content_item WHERE kind > found.kind) FROM found WHERE kind IS NOT NULL
)
SELECT kind FROM found WHERE kind IS NOT NULL LIMIT %s
