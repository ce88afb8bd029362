-- name: begin
-- A query that only excludes words would read the whole index.
SELECT querytree(%(query)s::tsquery) <> 'T', set_config('statement_timeout', '10s', true)

-- name: choose_plan
-- The planner has no statistics on members' words, so the newest documents say whether these are common.
SELECT set_config('enable_bitmapscan', (
    count(*) FILTER (WHERE words @@ %(query)s::tsquery) < 50
)::text, true)
FROM (
    SELECT words FROM search_document WHERE aggregate_type = %(type)s ORDER BY created_at DESC, stream DESC LIMIT 1000
) newest

-- name: window
-- Only the newest matches are ranked at a time. For a common word they come straight off the index on time.
SELECT stream, part, created_at, ts_rank('{0.05, 0, 0.4, 1}', words, %(query)s::tsquery, 1)
FROM (
    SELECT stream, part, created_at, words FROM search_document
    WHERE aggregate_type = %(type)s AND words @@ %(query)s::tsquery
        AND (%(concealed)s OR NOT concealed)
        AND (%(thread)s::bytea IS NULL OR thread_stream = %(thread)s)
        AND (%(category)s::text IS NULL OR category_id = %(category)s)
        AND (%(time)s::timestamptz IS NULL OR (created_at, stream) < (%(time)s, %(stream)s::bytea))
    ORDER BY created_at DESC, stream DESC LIMIT %(rows)s
) newest ORDER BY created_at DESC, stream DESC
