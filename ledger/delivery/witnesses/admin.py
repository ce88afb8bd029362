from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from ledger import access, entities
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run
from ledger.admin.navigation import Entry
from ledger.delivery.witnesses import acts
from ledger.delivery.witnesses.events import MANAGE, READ
from ledger.delivery.witnesses.models import Contact, Witness
from ledger.keys import keyring
from ledger.log import tree
from ledger.runtime import heartbeats


@pages.page("witnesses/", name="witnesses", permission=READ, sidebar=Entry("Ledger", "Witnesses", "visibility", 60))
def overview(request: HttpRequest) -> HttpResponse:
    return pages.render(
        request,
        "witnesses/overview.html",
        "Witnesses",
        witnesses=[entities.get(Witness, contact.id) for contact in Contact.objects.order_by("name")],
        verifier=keyring.signer().verifier,
        key=str(keyring.signer().verifier),
        size=tree.size(),
        worker_trouble=heartbeats.trouble("worker"),
        may_manage=request.user.has_perm(MANAGE),
    )


@pages.page("witnesses/add/", name="witness_add", permission=MANAGE)
def add(request: HttpRequest) -> HttpResponse:
    return _run(request, Command.of(acts.ADD, then=lambda request, witness: None))


@pages.page("witnesses/<str:witness_id>/remove/", name="witness_remove", permission=MANAGE)
def remove(request: HttpRequest, witness_id: str) -> HttpResponse:
    return _run(request, Command.of(acts.REMOVE, then=lambda request, witness: None), entities.get(Witness, witness_id))


def _run(request: HttpRequest, command: Command, *witness: Witness) -> HttpResponse:
    return ask_and_run(request, command, *witness, back=reverse("admin:witnesses"))


@pages.panel(pages.DASHBOARD_FIGURES, "witnesses/figure.html", permission=access.READ_LOG, order=51)
def figure(request: HttpRequest) -> dict[str, Any] | None:
    if not (contacts := list(Contact.objects.order_by("name"))):
        return None
    return {
        "contacts": contacts,
        "alarms": [each for each in contacts if each.alarm],
        "cosigning": sum(each.status == "cosigning" for each in contacts),
        "may_read": request.user.has_perm(READ),
    }
