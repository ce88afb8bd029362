-- name: by_digest
SELECT secret.token_id, token.name, token.role, token.expires_at, token.revoked, role.permissions
FROM identity_tokensecret secret
LEFT JOIN identity_token token ON token.id = secret.token_id
LEFT JOIN identity_role role ON role.id = token.role
WHERE secret.digest = %s
