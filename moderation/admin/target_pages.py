"""Acting on a post, a thread or a member outside any case. A member need not be known to the ledger."""

from dataclasses import replace
from functools import partial

from django.contrib.admin.utils import unquote
from django.http import HttpRequest, HttpResponse

from ledger import access, registry
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run
from ledger.admin.links import entity_url
from ledger.identity.events import USER
from moderation import acts
from moderation.permissions import ACT, SUSPEND, WORK_CASES
from moderation.queries import targets
from moderation.services import actions


@pages.page("moderation/act/<slug:action>/<slug:target_type>/<str:target_id>/", name="moderation_act", permission=ACT)
def act(request: HttpRequest, action: str, target_type: str, target_id: str) -> HttpResponse:
    actions.check_applies(action, target_type)

    service = partial(actions.take_action, action=action, target_type=target_type)
    chosen = replace(
        acts.TAKE_ACTION, service=service, subject="target_id", asks=("rule", "reason", "expected_version")
    )
    command = Command.of(chosen, label=action.capitalize(), initial=lambda target: {"expected_version": target.version})
    return _ask(request, command, target_type, target_id)


@pages.page("moderation/suspend/<str:user_id>/", name="moderation_suspend", permission=SUSPEND)
def suspend(request: HttpRequest, user_id: str) -> HttpResponse:
    command = Command.of(replace(acts.SUSPEND, label="Suspend", subject="user_id", asks=("rule", "reason", "valid_to")))
    return _ask(request, command, USER, user_id)


@pages.page("moderation/mute/<str:user_id>/", name="moderation_mute", permission=WORK_CASES)
def mute(request: HttpRequest, user_id: str) -> HttpResponse:
    command = Command.of(replace(acts.MUTE, label="Mute as a reporter", subject="user_id", asks=("reason",)))
    return _ask(request, command, USER, user_id)


def _ask(request: HttpRequest, command: Command, target_type: str, quoted_id: str) -> HttpResponse:
    target = targets.get(target_type, unquote(quoted_id))
    access.require(request.user, registry.read_permission(target.type))
    return ask_and_run(request, command, target, back=entity_url(target.type, target.id))
