"""Personal columns have no statistics, and are looked up by their indexes all the same."""

from django.db import transaction

from ledger.identity.hooks import members_with_name
from ledger.recorder import record
from moderation.member_pages.addresses import public_content_at
from tests.support.database import rows_scanned, sql
from tests.support.facts import member, post

TABLES = ("identity_member", "content_post")


def test_name_or_address_that_nobody_has_scans_no_table():
    record(member("m"), post("p"))
    for table in TABLES:
        sql(
            f"INSERT INTO {table} SELECT copy.* FROM {table} one, generate_series(1, 10000) n,"
            " jsonb_populate_record(one, jsonb_build_object('id', n, 'username', n, 'url', n)) copy"
        )
        sql(f"ANALYZE {table}")
    before = rows_scanned(*TABLES)
    assert members_with_name("nobody", 1) == []
    assert public_content_at("https://forum.example/t/1#2") is None
    assert rows_scanned(*TABLES) == before


def test_callers_transaction_is_planned_as_before():
    with transaction.atomic():
        members_with_name("nobody", 1)
        assert sql("SHOW enable_seqscan") == [("on",)]
