"""Each role as a Django group with its permissions, for code that expects them. The ledger is the authority."""

from collections.abc import Collection, Mapping

from django.contrib.auth.models import Group, Permission
from django.contrib.contenttypes.models import ContentType

from ledger import access


def mirror(roles: Mapping[str, Collection[str]]) -> None:
    if not roles:
        return
    rows = Permission.objects.order_by().values_list("content_type__app_label", "codename", "id")
    ids = {f"{app_label}.{codename}": pk for app_label, codename, pk in rows}
    for name in sorted(set().union(*roles.values()) - ids.keys()):
        ids[name] = _create_permission(name)
    for role in sorted(roles):
        group, _ = Group.objects.select_for_update().get_or_create(name=role)
        group.permissions.set(ids[name] for name in roles[role])


def remove(roles: Collection[str]) -> None:
    Group.objects.filter(name__in=roles).delete()


def _create_permission(name: str) -> int:
    app_label, _, codename = name.partition(".")
    # Django files each permission under a model, and these belong to none.
    content_type, _ = ContentType.objects.get_or_create(app_label=app_label, model="access")
    described = {"name": access.permissions.get(name, name)[:255]}
    return Permission.objects.get_or_create(described, content_type=content_type, codename=codename)[0].pk
