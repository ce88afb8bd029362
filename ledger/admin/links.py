"""Where things are in the admin."""

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.db.models import Model
from django.urls import reverse

from ledger import registry
from ledger.aggregates import Aggregate
from ledger.runtime.hooks import Registry

# By prefix, the aggregate type of actors whose id is that prefix and an entity's id.
actors: Registry[str] = Registry("prefix of actors")


def entity_url(aggregate_type: str, aggregate_id: str, tab: str = "change", *more: str) -> str:
    """`tab` is change (the overview), history, compare or replay."""
    registered = registry.aggregate_types.get(aggregate_type)
    if tab == "change" and registered and registered.page:
        return reverse(registered.page, args=[aggregate_id])
    model = registry.model_of(aggregate_type)
    if model and admin.site.is_registered(model):
        return reverse(
            f"admin:{model._meta.app_label}_{model._meta.model_name}_{tab}", args=[quote(aggregate_id), *more]
        )
    return reverse(f"admin:entity_{tab}", args=[quote(aggregate_type), quote(aggregate_id)])


def url_of(thing: object) -> str | None:
    if isinstance(thing, Aggregate):
        return entity_url(thing.aggregate_type, thing.id)
    if isinstance(thing, Model) and admin.site.is_registered(type(thing)):
        return reverse(f"admin:{thing._meta.app_label}_{thing._meta.model_name}_change", args=[quote(thing.pk)])
    return None


def actor_entity(actor_id: str) -> tuple[str, str]:
    """The type and id of the entity that an actor's id stands for."""
    for prefix, aggregate_type in actors.items():
        if actor_id.startswith(prefix):
            return aggregate_type, actor_id.removeprefix(prefix)
    kind = f"identity.{actor_id.partition(':')[0]}" if actor_id.startswith(("staff:", "token:")) else "user"
    return kind, actor_id


def actor_url(actor_id: str) -> str:
    return entity_url(*actor_entity(actor_id))


def web_link(url: object) -> str | None:
    """An address that came from outside, if it is safe to link to."""
    return url if isinstance(url, str) and url.lower().startswith(("http://", "https://")) else None
