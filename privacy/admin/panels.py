"""The Privacy panel on the page of each member, staff account and piece of content."""

from functools import partial
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import urlencode

from ledger.admin import pages
from privacy import permissions
from privacy.admin.base import badge, named
from privacy.models import Deletion
from privacy.scope import coverage
from privacy.scope.resources import Resource, labels


def privacy_of(resource_type: str, request: HttpRequest, resource_id: str) -> dict[str, Any] | None:
    resource = Resource(resource_type, resource_id)
    if not resource.is_known():
        return None
    about = {"resource_type": resource_type, "resource_id": resource_id}
    offers = [
        ("Request a deletion", permissions.REQUEST_DELETION, "deletion", "request", about),
        ("Place a hold", permissions.MANAGE_HOLDS, "hold", "place", about),
    ]
    if resource_type == "user":
        offers.append(("Export their data", permissions.REQUEST_EXPORT, "export", "request", {"user_id": resource_id}))
    requests = Deletion.objects.filter(**about).order_by("-created_at")[:5]
    return {
        "offers": [
            (label, f"{reverse(f'admin:privacy_{model}_list_command', args=[command])}?{urlencode(fields)}")
            for label, permission, model, command, fields in offers
            if request.user.has_perm(permission)
        ],
        "requests": [(deletion, badge(deletion.status)) for deletion in requests],
        "holds": named(request, coverage.holds_on(resource)) if request.user.has_perm(permissions.VIEW_HOLDS) else [],
    }


for _type in labels():
    _place = Resource(_type, "").aggregate_type
    pages.panel(_place, "privacy/panel.html", permission=permissions.VIEW_DELETIONS, order=20)(
        partial(privacy_of, _type)
    )
