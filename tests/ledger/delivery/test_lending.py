from ledger import db
from ledger.delivery.lending import Lender
from tests.support.background import in_thread
from tests.support.database import sql


def session():
    return db.rows("SELECT pg_backend_pid()", hot=True)[0][0]


def test_connection_serves_another_thread_meanwhile_and_is_made_again_if_the_server_dropped_it():
    lender = Lender(1)

    def other():
        with lender.borrowed():
            return session()

    def waiter():
        with lender.borrowed():
            first = session()
            with lender.given_back():
                assert in_thread(other).result() == first
                in_thread(lambda: sql("SELECT pg_terminate_backend(%s, 30000)", [first])).result()
            assert session() != first

    in_thread(waiter).result()
