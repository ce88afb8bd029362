"""Each role as a Django group with its permissions, for code that expects them. The ledger is the authority."""

from collections.abc import Collection, Mapping
from typing import Any

from django.contrib.auth.models import Group, Permission
from django.contrib.contenttypes.models import ContentType
from django.db.models import signals

from ledger import access, db
from ledger.aggregates import StateQuerySet
from ledger.errors import UnrecordedWrite

SQL = db.queries(__file__, "groups")


def mirror(roles: Mapping[str, Collection[str]]) -> None:
    if not roles:
        return
    rows = Permission.objects.order_by().values_list("content_type__app_label", "codename", "id")
    ids = {f"{app_label}.{codename}": pk for app_label, codename, pk in rows}
    for name in sorted(set().union(*roles.values()) - ids.keys()):
        ids[name] = _create_permission(name)
    for role in sorted(roles):
        ((group,),) = db.rows(SQL["lock"], [role])
        db.rows(SQL["set_permissions"], {"group": group, "permissions": [ids[name] for name in roles[role]]})


def remove(roles: Collection[str]) -> None:
    db.rows(SQL["remove"], [list(roles)])


def _create_permission(name: str) -> int:
    app_label, _, codename = name.partition(".")
    # Django files each permission under a model, and these belong to none.
    content_type, _ = ContentType.objects.get_or_create(app_label=app_label, model="access")
    described = {"name": access.permissions.get(name, name)[:255]}
    return Permission.objects.get_or_create(described, content_type=content_type, codename=codename)[0].pk


def _refuse(*args: Any, **kwargs: Any) -> None:
    raise UnrecordedWrite("A group follows from its role. Change the role instead.")


# Bulk writes send no signal, and nor does saving a row that links a group to a permission.
_Link: Any = Group.permissions.through
_Link.save = _Link.delete = _refuse
for _model in (Group, _Link):
    for _manager in (*_model._meta.local_managers, *_model._meta.managers):
        _manager._queryset_class = StateQuerySet

signals.pre_save.connect(_refuse, sender=Group)
signals.pre_delete.connect(_refuse, sender=Group)
signals.m2m_changed.connect(_refuse, sender=Group.permissions.through)
