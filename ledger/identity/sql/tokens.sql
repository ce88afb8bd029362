-- name: by_digest
-- The stream is worked out as `stream_of` does.
SELECT {head} FROM ledger_heads WHERE stream = (
    SELECT substr(sha256('main\000identity.token\000'::bytea || convert_to(token_id, 'UTF8')), 1, 16)
    FROM identity_tokensecret WHERE digest = %s
)
