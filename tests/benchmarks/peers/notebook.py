"""pyeventsourcing as its tutorial uses it: an application, an aggregate, and its PostgreSQL module."""

from contextlib import contextmanager

from django.conf import settings
from eventsourcing.application import Application
from eventsourcing.cryptography import AESCipher
from eventsourcing.domain import Aggregate, event


class Note(Aggregate):
    def __init__(self, text, number):
        self.text, self.total = text, number

    @event("Written")
    def write(self, text, number):
        self.text = text
        self.total += number


class Notebook(Application):
    pass


@contextmanager
def notebook(*, encrypted=False):
    # The faster of its two AES ciphers.
    cipher = {"CIPHER_TOPIC": "eventsourcing.cryptography:AESCipher", "CIPHER_KEY": AESCipher.create_key(32)}
    database = settings.DATABASES["default"]
    application = Notebook(
        env={
            "PERSISTENCE_MODULE": "eventsourcing.postgres",
            "POSTGRES_DBNAME": database["NAME"],
            "POSTGRES_HOST": database["HOST"],
            "POSTGRES_PORT": str(database["PORT"]),
            "POSTGRES_USER": database["USER"],
            "POSTGRES_PASSWORD": "unused",
        }
        | (cipher if encrypted else {})
    )
    try:
        yield application
    finally:
        application.close()
