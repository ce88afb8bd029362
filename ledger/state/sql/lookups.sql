-- name: add
INSERT INTO ledger_lookups (key, stream) SELECT entry.* FROM appended, unnest(%b::bytea[], %b::bytea[]) entry
ON CONFLICT DO NOTHING
