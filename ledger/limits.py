"""The stated limits."""

MIB = 1024 * 1024

PAYLOAD_BYTES = MIB
PAYLOAD_DEPTH = 64
BATCH_EVENTS = 1000
BATCH_BYTES = 16 * MIB
ID_CHARACTERS = 512
PAGE_ROWS = 1000
# A body from somebody who has not logged in.
STRANGERS_BYTES = 64 * 1024
# A version is a PostgreSQL integer, and a position a bigint.
LAST_VERSION = 2**31 - 1
LAST_POSITION = 2**62
# How much payload one read brings into memory.
READ_BYTES = 8 * MIB
