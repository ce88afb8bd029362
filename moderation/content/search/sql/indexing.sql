-- name: trim
DELETE FROM search_document document USING unnest(%b::bytea[], %b::int[]) AS kept (stream, parts)
WHERE document.stream = kept.stream AND document.part >= kept.parts

-- name: store
INSERT INTO search_document AS stored (
    stream, part, aggregate_type, created_at, thread_stream, thread_version, category_id, concealed, words
)
SELECT stream, part, aggregate_type, created_at, thread_stream, thread_version, category_id, concealed,
    title::tsvector || setweight(own::tsvector, (CASE aggregate_type WHEN 'thread' THEN 'A' ELSE 'B' END)::"char")
FROM unnest(
    %b::bytea[], %b::int[], %b::text[], %b::timestamptz[], %b::bytea[], %b::int[], %s::text[], %b::bool[], %b::text[], %b::text[]
) AS fresh (stream, part, aggregate_type, created_at, thread_stream, thread_version, category_id, concealed, title, own)
ON CONFLICT (stream, part) DO UPDATE
SET (aggregate_type, created_at, thread_stream, thread_version, category_id, concealed, words) = (
    excluded.aggregate_type, excluded.created_at, excluded.thread_stream, excluded.thread_version,
    excluded.category_id, excluded.concealed, excluded.words
) WHERE stored IS DISTINCT FROM excluded

-- name: posts_of_threads
-- Up to `rows` posts of each thread, and whether each was indexed before the thread last changed.
SELECT head.stream, post.stream, post.thread_version <> head.version
FROM ledger_heads head, LATERAL (
    SELECT stream, thread_version FROM search_document
    WHERE thread_stream = head.stream AND stream > %(after)s AND part = 0 AND stream <> head.stream
    ORDER BY stream LIMIT %(rows)s
) post WHERE head.stream = ANY(%(threads)b::bytea[]) ORDER BY head.stream, post.stream

-- name: remove_strays
DELETE FROM search_document
WHERE stream > %(after)s AND stream <= %(last)s AND aggregate_type = %(type)s AND stream <> ALL(%(kept)b::bytea[])

-- name: remove
DELETE FROM search_document WHERE stream = ANY(%b::bytea[])

-- name: remove_titles
UPDATE search_document SET words = ts_filter(words, '{a,b}') WHERE thread_stream = ANY(%b::bytea[])
