-- SQLite's dialect.

-- name: tables
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16000;
CREATE TABLE chains (stream BLOB PRIMARY KEY, version INTEGER, audit_hash BLOB) WITHOUT ROWID;
CREATE TABLE file_events (stream BLOB, byte_offset INTEGER, PRIMARY KEY (stream, byte_offset)) WITHOUT ROWID;
CREATE TABLE files (key TEXT PRIMARY KEY, stream BLOB, byte_offset INTEGER, sha256 TEXT);
CREATE TABLE wanted_files (key TEXT PRIMARY KEY, byte_offset INTEGER);
CREATE TABLE local_files (key TEXT PRIMARY KEY, aggregate_type TEXT, aggregate_id TEXT);
CREATE TABLE local_keys (key_id TEXT PRIMARY KEY, stream BLOB, erased_at_source INTEGER) WITHOUT ROWID;
CREATE TABLE getting_text (stream BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE closed_members (member_id TEXT PRIMARY KEY) WITHOUT ROWID;

-- name: start_chain
INSERT OR IGNORE INTO chains VALUES (?, 1, ?)

-- name: extend_chain
UPDATE chains SET version = version + 1, audit_hash = ? WHERE stream = ? AND version = ? AND audit_hash = ?

-- name: has_chain
SELECT 1 FROM chains WHERE stream = ?

-- name: note_file
INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)

-- name: file
SELECT byte_offset, sha256 FROM files WHERE key = ? AND stream = ?

-- name: note_file_event
INSERT INTO file_events VALUES (?, ?)

-- name: file_events
SELECT stream, byte_offset FROM file_events ORDER BY stream, byte_offset

-- name: want_file
INSERT OR IGNORE INTO wanted_files VALUES (?, ?)

-- name: wanted_files
SELECT key, byte_offset FROM wanted_files

-- name: note_local_file
INSERT OR IGNORE INTO local_files VALUES (?, ?, ?)

-- name: local_files
SELECT key, aggregate_type, aggregate_id FROM local_files

-- name: note_local_key
INSERT INTO local_keys VALUES (?, ?, ?)
ON CONFLICT (key_id) DO UPDATE SET erased_at_source = min(erased_at_source, excluded.erased_at_source)

-- name: note_getting_text
INSERT OR IGNORE INTO getting_text VALUES (?)

-- name: erased_local_keys
SELECT key_id FROM local_keys WHERE erased_at_source AND (stream IN getting_text) = ?

-- name: note_closed_member
INSERT OR IGNORE INTO closed_members VALUES (?)

-- name: closed_members
SELECT member_id FROM closed_members

-- name: has_closed_member
SELECT 1 FROM closed_members WHERE member_id = ?
