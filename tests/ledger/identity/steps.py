from django.urls import reverse

from ledger import reading
from ledger.admin.links import entity_url
from ledger.identity import services
from ledger.runtime import context
from ledger.store import event_store
from tests.support.accounts import staff_with
from tests.support.database import sql


def acting_as(principal):
    return context.acting(actor_id=principal.id, recorded_by=principal.id)


def delegate(*permissions, name="delegate"):
    """An account whose one role has just these permissions."""
    services.define_role(name=name, permissions=permissions)
    return staff_with(name)


def command_url(state, name):
    return entity_url(state.aggregate_type, state.id, "command", name)


def list_command_url(model, name):
    return reverse(f"admin:identity_{model}_list_command", args=[name])


def recorded(event_type):
    ids = sql("SELECT event_id::text FROM ledger_events WHERE event_type LIKE %s ORDER BY event_id", [event_type])
    stored = event_store.by_id([event_id for (event_id,) in ids])
    return reading.opened([stored[event_id] for (event_id,) in ids])


def tables_holding(text):
    """The tables in which the text occurs, as text or as bytes."""
    tables = sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    query = "SELECT 1 FROM {} t WHERE strpos(t::text, %s) > 0 OR strpos(t::text, %s) > 0 LIMIT 1"
    return [name for (name,) in tables if sql(query.format(name), [text, text.encode().hex()])]


def empty_state_tables():
    sql("TRUNCATE identity_staff, identity_role, identity_rolebinding, identity_token, auth_group CASCADE")
