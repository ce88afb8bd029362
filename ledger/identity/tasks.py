from celery import shared_task
from django.contrib.sessions.backends.db import SessionStore

from ledger import broker
from ledger.db import locks
from ledger.identity import accounts, logins, rate_limits, services
from ledger.jobs import kinds
from ledger.jobs.models import Job


@broker.every(seconds=600)
@shared_task(name="identity.sweep")
def sweep() -> None:
    rate_limits.drop_ended_windows()
    logins.forget_past_addresses()
    SessionStore.clear_expired()
    services.refresh_groups()


@kinds.job("revoke_former_staffs_tokens", title="Revoke former staff's tokens", permission="identity.view_token")
def revoke_former_staffs_tokens(job: Job) -> bool:
    """For the upgrade from 0.1.0, whose deactivations left them working."""
    locks.serialize("access")
    for staff in accounts.everyone():
        if not staff.is_active:
            services.revoke_outgrown(staff)
    return True
