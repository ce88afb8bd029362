"""pyeventsourcing as its tutorial uses it: an application, an aggregate, and its PostgreSQL module."""

from contextlib import contextmanager

from django.conf import settings
from eventsourcing.application import Application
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
def notebook():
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
    )
    try:
        yield application
    finally:
        application.close()
