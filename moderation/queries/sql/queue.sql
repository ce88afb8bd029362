-- name: reasons
-- From each case's first hundred reports, so that a pile-on costs no more than any other case.
SELECT wanted.id, first.reason, count(*)
FROM unnest(%s::text[]) AS wanted (id),
LATERAL (
    SELECT lower(left(reason, 60)) AS reason FROM moderation_report WHERE case_id = wanted.id ORDER BY id LIMIT 100
) AS first
WHERE first.reason IS NOT NULL
GROUP BY 1, 2
ORDER BY 3 DESC, 2
