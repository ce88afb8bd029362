"""Acting on a post, a thread or a member outside any case. A member need not be known to the ledger."""

from typing import Any

from django.contrib.admin.utils import unquote
from django.http import HttpRequest, HttpResponse

from ledger import access, registry
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run
from ledger.admin.links import entity_url
from moderation.admin import forms
from moderation.permissions import ACT, SUSPEND, WORK_CASES
from moderation.queries import targets
from moderation.services import actions, reports, suspensions


@pages.page("moderation/act/<slug:action>/<slug:target_type>/<str:target_id>/", name="moderation_act", permission=ACT)
def act(request: HttpRequest, action: str, target_type: str, target_id: str) -> HttpResponse:
    actions.check_applies(action, target_type)

    def run(request: HttpRequest, target: targets.Target, **grounds: Any) -> Any:
        return actions.take_action(action=action, target_type=target.type, target_id=target.id, **grounds)

    command = Command(
        action, action.capitalize(), ACT, run, forms.Acting, initial=lambda target: {"expected_version": target.version}
    )
    return _ask(request, command, target_type, target_id)


@pages.page("moderation/suspend/<str:user_id>/", name="moderation_suspend", permission=SUSPEND)
def suspend(request: HttpRequest, user_id: str) -> HttpResponse:
    command = Command(
        "suspend",
        "Suspend",
        SUSPEND,
        run=lambda request, member, **fields: suspensions.suspend(user_id=member.id, **fields),
        form=forms.Suspending,
        explanation="The ledger will deny this member's new posts, threads and edits.",
        done="The member is suspended.",
        dangerous=True,
    )
    return _ask(request, command, targets.USER, user_id)


@pages.page("moderation/mute/<str:user_id>/", name="moderation_mute", permission=WORK_CASES)
def mute(request: HttpRequest, user_id: str) -> HttpResponse:
    command = Command(
        "mute",
        "Mute as a reporter",
        WORK_CASES,
        run=lambda request, member, reason: reports.mute(user_id=member.id, reason=reason),
        form=forms.Reason,
        explanation="This member's new reports will be kept, but will open no case.",
        done="The reporter is muted.",
    )
    return _ask(request, command, targets.USER, user_id)


def _ask(request: HttpRequest, command: Command, target_type: str, quoted_id: str) -> HttpResponse:
    target = targets.get(target_type, unquote(quoted_id))
    access.require(request.user, registry.read_permission(target.type))
    return ask_and_run(request, command, target, back=entity_url(target.type, target.id))
