import pytest
from django.db import IntegrityError, connection
from django.test.utils import CaptureQueriesContext

from ledger import db
from ledger.errors import IdempotencyConflict, VersionConflict
from ledger.models import ChainHead
from ledger.recorder import record
from tests.support.background import in_thread
from tests.support.database import count_events, sql
from tests.support.facts import edit, member, order, post


def session():
    return db.rows("SELECT pg_backend_pid()", hot=True)[0][0]


def test_pooled_connection_serves_another_thread_meanwhile_and_is_made_again_if_the_server_dropped_it():
    def other():
        db.use_pool(1)
        return session()

    def waiter():
        db.use_pool(1)
        try:
            first = session()
            connection.close()
            assert in_thread(other).result() == first
            in_thread(lambda: sql("SELECT pg_terminate_backend(%s, 30000)", [first])).result()
            assert session() != first
        finally:
            connection.close()
            connection.close_pool()

    in_thread(waiter).result()


def test_djangos_query_tools_see_the_recorders_statements():
    wrapped = []

    def observer(execute, query, *rest):
        wrapped.append(query)
        return execute(query, *rest)

    with CaptureQueriesContext(connection) as captured, connection.execute_wrapper(observer):
        record(post())
        record(*[edit()] * 20)
    for queries in (wrapped, [query["sql"] for query in captured]):
        assert all(any(part in query for query in queries) for part in ("ledger_append_v2", "COPY ledger_events"))


def test_duplicate_in_a_state_table_is_no_race():
    sql("CREATE UNIQUE INDEX one_name ON identity_member (username)")
    try:
        record(member("u1", "ada"))
        with pytest.raises(IntegrityError, match="one_name"):
            record(member("u2", "ada"))
    finally:
        sql("DROP INDEX one_name")


def test_refused_write_leaves_no_head():
    record(order("kept", idempotency_key="k"))
    with pytest.raises(VersionConflict):
        record(order("new", expected_version=3))
    with pytest.raises(IdempotencyConflict):
        record(order("other", idempotency_key="k"))
    assert list(ChainHead.objects.values_list("aggregate_id", flat=True)) == ["kept"]


def test_wrapper_that_reads_parameters_takes_no_rows_from_a_batch():
    def reader(execute, query, params, *more):
        list(params or ())
        return execute(query, params, *more)

    with connection.execute_wrapper(reader):
        record(*[order(f"o{number}") for number in range(20)])
    assert count_events() == 20
