-- name: by_digest
SELECT secret.token_id, token.name, token.role, token.expires_at, token.revoked
FROM identity_tokensecret secret LEFT JOIN identity_token token ON token.id = secret.token_id
WHERE secret.digest = %s
