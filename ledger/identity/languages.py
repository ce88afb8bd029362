"""The language in which a member reads."""

from collections.abc import Callable

from django.conf import settings

from ledger import entities
from ledger.identity import merges
from ledger.identity.models import Member
from ledger.runtime.conf import options
from ledger.runtime.hooks import Hook

# Each takes the id of a person who has no profile, and gives their language tag if it knows one.
sources: Hook[Callable[[str], str | None]] = Hook()


def supported(tag: str | None) -> str | None:
    """Of a tag such as `de-AT`, the language that there are translations for."""
    code = (tag or "").lower().replace("_", "-").partition("-")[0]
    return code if code in dict(settings.LANGUAGES) else None


def chosen_by(member_id: str) -> str | None:
    profiles = (entities.find(Member, each) for each in merges.accounts(member_id))
    tags = [profile.language for profile in profiles if profile] or [source(member_id) for source in sources]
    return supported(next(filter(None, tags), None))


def of(member_id: str) -> str:
    return chosen_by(member_id) or options.language
