"""The words of each message. None quotes what anybody wrote: it says what happened, and links to the page."""

from collections.abc import Iterable
from typing import Any

from django.urls import reverse
from django.utils import translation
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from ledger import entities, registry
from ledger.admin.links import entity_url
from ledger.identity import languages
from ledger.notifications import deadlines
from ledger.runtime.conf import options
from moderation.member_pages import links
from moderation.member_pages.messages import Letter
from moderation.member_pages.models import Message
from moderation.models import Action, Appeal, Suspension
from moderation.queries import statements
from moderation.services import appeals

MOST_LINKS = 20
URGENT, VERIFICATION = "urgent_case", "verification_failed"


def of(message: Message) -> Letter:
    for_staff = message.recipient_id.startswith("staff:")
    with translation.override("en" if for_staff else languages.of(message.recipient_id)):
        subject, *paragraphs = _to_staff(message) if for_staff else _to_member(message)
    name = " ".join(options.community_name.split())
    return Letter(message.id, f"{name}: {subject}" if name else subject, "\n\n".join(paragraphs) + "\n")


def _to_member(message: Message) -> list[str]:
    subject_id = entities.get(Appeal, message.about_id).decision_id if "appeal" in message.kind else message.about_id
    subject: Any = appeals.contested(subject_id)
    private = _("Keep this message to yourself: whoever has a link in it can read the page, and act in your name.")
    if message.kind == "decision":
        return [_("A moderation decision about you"), *_decisions(subject), _(statements.HOW_TO_APPEAL), private]
    heading, text = {
        "notice_received": (
            _("We received your notice"),
            _("Moderators will review it. Its page will show their decision. If you sent no notice, ignore this."),
        ),
        "notice_decided": (_("Your notice was decided"), _("Its page shows the decision, and what you can do now.")),
        "new_link": (_("A new link to your page"), _("The earlier link no longer works.")),
        "appeal_received": (_("We received your appeal"), _("The answer will be on the decision's page.")),
        "appeal_upheld": (_("Your appeal was decided"), _("The decision was upheld. Its page has the reasons.")),
        "appeal_overturned": (_("Your appeal was decided"), _("Your appeal succeeded. The page has the reasons.")),
    }[message.kind]
    return [heading, f"{text}\n{links.base_url()}{links.paths_of([subject])[subject.id]}", private]


def _decisions(first: statements.Restriction) -> Iterable[str]:
    others = [one for one in appeals.decided_with(first) if getattr(one, "action", "hide") in Action.SANCTIONS]
    together = sorted([first, *others], key=lambda one: not isinstance(one, Suspension) and one is not first)
    paths = links.paths_of(listed := together[:MOST_LINKS])
    invitation = _("Read why, or appeal:")
    for one in listed:
        yield f"{statements.summary_of(one)} {invitation}\n{links.base_url()}{paths[one.id]}"
    if more := len(together) - len(listed):
        yield ngettext(
            "%(count)d more decision was taken with these.", "%(count)d more decisions were taken with these.", more
        ) % {"count": more}


def _to_staff(message: Message) -> list[str]:
    if message.kind == VERIFICATION:
        subject, text = "The ledger failed its verification", "The check found damage, or could not finish."
        path = reverse("admin:jobs_job_change", args=[message.about_id])
    elif message.kind == URGENT:
        subject, text = (
            "An urgent case is waiting",
            "It has an order, a trusted flagger's report, or a danger to somebody.",
        )
        path = reverse("admin:moderation_case", args=[message.about_id])
    else:
        state: Any = entities.get(registry.models()[message.about_type], message.about_id)
        subject = f"{deadlines.kinds[message.kind.removesuffix('_due')].what} is coming due"
        text, path = (
            f"Its deadline is {date_format(state.due_at, 'j M Y, H:i T')}.",
            entity_url(state.aggregate_type, state.id),
        )
    account = links.base_url() + reverse("admin:staff_address")
    return [subject, f"{text}\n{links.base_url()}{path}", f"To stop this mail, remove your address:\n{account}"]
