"""The secret links to members' pages.

The secret is in the query string, because Django writes a failed request's path to the log.
"""

import secrets
from collections.abc import Collection
from datetime import timedelta

from django.core.signing import BadSignature, Signer
from django.urls import reverse
from django.utils.crypto import salted_hmac

from ledger import entities, erasure
from ledger.errors import InvalidTransition, NotFound
from ledger.formats.ids import as_uuid, checked_member_id, new_id
from ledger.identity import merges
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from ledger.runtime.conf import options
from moderation.member_pages import events
from moderation.member_pages.models import LinkKey, MemberLink, Notice
from moderation.models import Report
from moderation.queries import statements
from moderation.services.appeals import Contested, appellant_of

MEMBER_LINK_LASTS = timedelta(minutes=15)


class HexSigner(Signer):
    """Base64 can end in a hyphen or an underscore, which mail programs leave out of a link."""

    def signature(self, value: bytes | str, key: bytes | str | None = None) -> str:
        return salted_hmac(self.salt, value, key or self.key, algorithm="sha256").hexdigest()[:40]


def base_url() -> str:
    return options.public_url or options.local_url


def paths_of(subjects: Collection[Contested]) -> dict[str, str]:
    """By id, the page of each decision or report whose member is not erased."""
    erased, key = erasure.erased_among(map(appellant_of, subjects)), secret()
    replaced = entities.find_all((events.PAGE_LINK, one.id) for one in subjects)
    generations = {link.id: link.version for link in replaced.values()}
    return {
        one.id: _path(
            "report" if isinstance(one, Report) else "decision", _signer(key, generations.get(one.id, 0)), one.id
        )
        for one in subjects
        if appellant_of(one) not in erased
    }


def member_path(link: MemberLink) -> str:
    return _path("member", _signer(secret(), "member"), link.id)


def subject_of(key: str) -> Contested | None:
    """The decision or report that a link opens."""
    if not (subject_id := as_uuid(key.partition(".")[0])):
        return None
    subject = find(subject_id) if _is_signed(key, entities.head(events.PAGE_LINK, subject_id).version) else None
    return subject if subject and not is_erased(str(appellant_of(subject))) else None


def member_of(key: str) -> str | None:
    """The present id of the member whose own page a link opens."""
    link = entities.find(MemberLink, key.partition(".")[0]) if _is_signed(key, "member") else None
    if link is None or link.expires_at <= context.now() or is_erased(link.user_id):
        return None
    return merges.accounts(link.user_id)[0]


@unit_of_work
def make_member_link(*, user_id: str) -> MemberLink:
    if is_erased(user_id := checked_member_id(user_id, "user_id")):
        raise InvalidTransition("The member was erased, so they have no page.", field="user_id")
    return record_steps(WorkflowEvent(new_id(), events.MemberLinkMade(user_id, context.now() + MEMBER_LINK_LASTS)))


@unit_of_work
def replace(*, decision_id: str) -> Contested:
    if (subject := find(decision_id)) is None:
        raise NotFound("There is no statement, notice or report with this id.", field="decision_id")
    if is_erased(str(appellant_of(subject))):
        raise InvalidTransition("The member was erased, so there is no page.", field="decision_id")
    if is_only_way_in(subject):
        raise InvalidTransition(
            "The notifier has no e-mail address, so a new link would lock them out for good.", field="decision_id"
        )
    record_steps(WorkflowEvent(subject.id, events.PageLinkReplaced()))
    return subject


def is_only_way_in(subject: Contested) -> bool:
    """A notifier has no account, so without an address nobody could give them another link."""
    notice = entities.find(Notice, subject.id)
    return bool(notice and not notice.email)


def was_replaced(subject_id: str) -> bool:
    return entities.exists(events.PAGE_LINK, subject_id)


def find(subject_id: str) -> Contested | None:
    return entities.find(Report, subject_id) or statements.find(subject_id)


def is_erased(member_id: str) -> bool:
    return bool(erasure.erased_among(merges.accounts(member_id)))


def secret() -> str:
    return LinkKey.objects.get_or_create(id=True, defaults={"secret": secrets.token_urlsafe(32)})[0].secret


def _signer(key: str, salt: object) -> Signer:
    return HexSigner(key=key, salt=f"link {salt}", sep=".", fallback_keys=[])


def _is_signed(key: str, salt: object) -> bool:
    try:
        return bool(_signer(secret(), salt).unsign(key))
    except BadSignature:
        return False


def _path(page: str, signer: Signer, value: str) -> str:
    return f"{reverse(f'member_pages:{page}')}?key={signer.sign(value)}"
