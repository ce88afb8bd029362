-- name: add
INSERT INTO ledger_lookups (key, stream) SELECT * FROM unnest(%b::bytea[], %b::bytea[]) ON CONFLICT DO NOTHING
