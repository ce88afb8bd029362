-- name: begin
-- A query that only excludes words would read the whole index.
SELECT querytree(%(query)s::tsquery) <> 'T', set_config('statement_timeout', '10s', true)

-- name: sample
-- The planner has no statistics on members' words. So, from a window's first 1,000 documents: how many match, and how
-- many in all the index on words would give. That one knows no word's place, so `loose` has a phrase's in any order.
SELECT count(*) FILTER (WHERE {matches}),
    count(*) FILTER (WHERE words @@ %(loose)s::tsquery)
        * (SELECT reltuples FROM pg_class WHERE oid = 'search_document'::regclass)::float8 / 1000
FROM (SELECT words, concealed, category_id FROM search_document WHERE {from_start} LIMIT 1000) first

-- name: nth
SELECT created_at, stream FROM search_document WHERE {from_start} OFFSET %(span)s LIMIT 1

-- name: use_index_on_words
SELECT set_config('enable_bitmapscan', %s::bool::text, true)

-- name: window
SELECT stream, part, created_at, ts_rank('{{0.05, 0, 0.4, 1}}', words, %(query)s::tsquery, 1)
FROM (
    SELECT stream, part, created_at, words FROM search_document
    WHERE {matches}
        AND (%(thread)s::bytea IS NULL OR thread_stream = %(thread)s)
        AND (%(end_time)s::timestamptz IS NULL OR (created_at, stream) >= (%(end_time)s, %(end_stream)s::bytea))
        AND {from_start}
    LIMIT %(rows)s
) newest ORDER BY created_at DESC, stream DESC
