from celery import shared_task
from django.contrib.sessions.backends.db import SessionStore

from ledger import broker
from ledger.identity import logins, rate_limits
from ledger.identity.services import roles


@broker.every(seconds=600)
@shared_task(name="identity.sweep")
def sweep() -> None:
    rate_limits.drop_ended_windows()
    logins.forget_past_addresses()
    SessionStore.clear_expired()
    roles.refresh_groups()
