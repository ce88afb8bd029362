-- name: take
WITH first AS (SELECT number, phase FROM ledger_job_ranges WHERE job_id = %(job)s AND NOT finished ORDER BY number LIMIT 1)
SELECT *, number = (SELECT number FROM first) AS is_first FROM ledger_job_ranges
WHERE job_id = %(job)s AND NOT finished AND phase = (SELECT phase FROM first) AND (offered OR number = (SELECT number FROM first))
ORDER BY number LIMIT 1 FOR UPDATE SKIP LOCKED

-- name: claim
UPDATE ledger_job_ranges SET offered = false WHERE id = (
    SELECT id FROM ledger_job_ranges WHERE job_id = %(job)s AND offered AND NOT finished AND phase = (
        SELECT phase FROM ledger_job_ranges WHERE job_id = %(job)s AND NOT finished ORDER BY number LIMIT 1
    ) ORDER BY number LIMIT 1 FOR UPDATE SKIP LOCKED
) AND EXISTS (SELECT FROM ledger_jobs WHERE id = %(job)s AND status = 'running')
RETURNING id

-- name: on_offer
-- Only while the job has a holder, who alone does a range that was dropped.
SELECT 1 FROM ledger_job_ranges WHERE job_id = %(job)s AND offered AND NOT finished
AND EXISTS (SELECT FROM ledger_jobs WHERE id = %(job)s AND status = 'running' AND due_at > clock_timestamp()) LIMIT 1

-- name: is_running
SELECT 1 FROM ledger_jobs WHERE id = %s AND status = 'running' FOR SHARE

-- name: take_finished
DELETE FROM ledger_job_ranges WHERE job_id = %(job)s AND number <= (
    SELECT max(number) FROM (
        SELECT number, bool_and(finished) OVER (ORDER BY number) AS ready FROM (
            SELECT number, finished FROM ledger_job_ranges WHERE job_id = %(job)s ORDER BY number LIMIT %(most)s
        ) first
    ) marked WHERE ready
) RETURNING *

-- name: drop
DELETE FROM ledger_job_ranges WHERE id IN (SELECT id FROM ledger_job_ranges WHERE job_id = %s FOR UPDATE SKIP LOCKED)

-- name: drop_leftovers
DELETE FROM ledger_job_ranges WHERE id IN (
    SELECT id FROM ledger_job_ranges
    WHERE job_id NOT IN (SELECT id FROM ledger_jobs WHERE status IN ('pending', 'running')) FOR UPDATE SKIP LOCKED
)
