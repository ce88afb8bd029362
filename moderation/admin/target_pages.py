"""Acting on a post, a thread or a member outside any case. A member need not be known to the ledger."""

from collections import Counter
from dataclasses import replace
from functools import partial

from django.contrib.admin.utils import unquote
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from ledger import access, registry
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run
from ledger.admin.links import entity_url
from ledger.identity.events import USER
from moderation import acts
from moderation.admin import evidence
from moderation.content.events import THREAD
from moderation.content.models import Post
from moderation.member_pages import reporter_names
from moderation.permissions import ACT, SUSPEND, WORK_CASES
from moderation.queries import targets
from moderation.services import actions, bulk


@pages.page("moderation/act/<slug:action>/<str:target_type>/<str:target_id>/", name="moderation_act", permission=ACT)
def act(request: HttpRequest, action: str, target_type: str, target_id: str) -> HttpResponse:
    actions.check_applies(action, target_type)

    service = partial(actions.take_action, action=action, target_type=target_type)
    chosen = replace(
        acts.TAKE_ACTION, service=service, subject="target_id", asks=("rule", "reason", "expected_version")
    )
    command = Command.of(
        chosen,
        label=action.capitalize() + (" the profile" if target_type == USER and action in actions.SETS else ""),
        panels=lambda request, target: (
            _before_acting(request, target) + evidence.cautions(request, [action], [target.id])
        ),
        initial=lambda target: {"expected_version": target.version},
    )
    return _ask(request, command, target_type, target_id)


@pages.page("moderation/suspend/<str:user_id>/", name="moderation_suspend", permission=SUSPEND)
def suspend(request: HttpRequest, user_id: str) -> HttpResponse:
    command = Command.of(
        replace(acts.SUSPEND, label="Suspend", subject="user_id", asks=("rule", "reason", "valid_to")),
        panels=lambda request, member: (
            evidence.on_target(request, member) + evidence.cautions(request, ["suspend"], [member.id])
        ),
    )
    return _ask(request, command, USER, user_id)


@pages.page("moderation/mute/<str:user_id>/", name="moderation_mute", permission=WORK_CASES)
def mute(request: HttpRequest, user_id: str) -> HttpResponse:
    command = Command.of(
        replace(acts.MUTE, label="Mute as a reporter", subject="user_id", asks=("rule", "reason", "valid_to"))
    )
    return _ask(request, command, USER, user_id)


@pages.page("moderation/spam/<str:user_id>/", name="moderation_spam", permission=ACT)
def remove_spam(request: HttpRequest, user_id: str) -> HttpResponse:
    access.require(request.user, SUSPEND)
    names = bulk.spam_of(unquote(user_id))
    replies = Post.objects.filter(
        thread_id__in=[name[1] for name in names if name[0] == THREAD], hidden=False, deleted=False
    )

    def panels(request: HttpRequest, member: targets.Target) -> list[str]:
        preview = {
            "counts": [
                ("Profile" if kind == USER else targets.PLURALS[kind], count)
                for kind, count in Counter(name[0] for name in names).items()
            ],
            "replies": replies.exclude(author_user_id=member.id).count(),
            "is_cut": len(names) == bulk.MOST_SPAM,
        }
        cautions = evidence.cautions(request, ["hide", "suspend", "close_flag"], [member.id])
        return [
            render_to_string("moderation/panels/spam.html", preview),
            *evidence.on_target(request, member),
            *cautions,
        ]

    # No count is carried along: a spammer goes on posting while the form is open.
    return _ask(request, Command.of(replace(acts.REMOVE_SPAM, subject="user_id"), panels=panels), USER, user_id)


def _before_acting(request: HttpRequest, target: targets.Target) -> list[str]:
    return [*evidence.on_target(request, target), *pages.panels_for("case target", request, *target.name)]


def _ask(request: HttpRequest, command: Command, target_type: str, quoted_id: str) -> HttpResponse:
    target = targets.get(target_type, unquote(quoted_id))
    access.require(request.user, registry.read_permission(target.type))
    command = replace(command, warning=reporter_names.on_target)
    return ask_and_run(request, command, target, back=entity_url(target.type, target.id))
