"""A form's field for a member, which takes an id or a name, and the question of who is meant."""

from typing import Any

from django import forms
from django.utils.formats import date_format
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.timezone import localtime

from ledger import entities
from ledger.access import Principal
from ledger.admin import names
from ledger.admin.links import entity_url
from ledger.aggregates import Aggregate
from ledger.formats import limits


class MemberField(forms.CharField):
    """For an `ActForm`. With `type_field`, it holds a member only when that field says `user`."""

    def __init__(self, *, type_field: str | None = None, **options: Any) -> None:
        super().__init__(max_length=limits.ID_CHARACTERS, **options)
        self.type_field = type_field


class Question(forms.ChoiceField):
    widget = forms.RadioSelect(attrs={"class": "ml-choices"})

    def __init__(self, label: str, answers: dict[str, str], *, asks: str, suggested: str = "") -> None:
        super().__init__(label=label, choices=answers)
        self.answers, self.asks, self.suggested = answers, f"Nothing is done yet. {asks}", suggested


def question_about(text: str, reader: Principal) -> Question | None:
    """What to ask before acting on this text. None if it is a member's id and nobody else's name."""
    as_id = {text: f"Take “{text}” as a member's id"}
    if not names.may_read_members(reader):
        # Asked for every id, or the question would tell which ones exist.
        return Question("Is it an id?", as_id, asks="Your role cannot look members up, so check the id and confirm it.")
    named = names.members_named(text, reader)
    found = entities.find_all((names.MEMBER, member_id) for member_id in (text, *named))
    answers = {each: _described(found[names.MEMBER, each]) for each in (text, *named) if (names.MEMBER, each) in found}
    if list(answers) == [text]:
        return None
    if not answers:
        return Question("Nobody was found", as_id, asks="No member has registered with this name or id.")
    if len(answers) == 1:
        asks = "If this is who you mean, send the form again."
        return Question("Member found", answers, asks=asks, suggested=next(iter(answers)))
    more = " More may have this name: if it is none of these, give the id." if len(named) == names.MOST_NAMED else ""
    return Question("Which member?", answers, asks=f"Choose who you mean.{more}")


def _described(member: Aggregate) -> str:
    return format_html(
        '<bdi><strong>{}</strong></bdi>, id <a href="{}" target="_blank"><bdi>{}</bdi></a>, joined {}',
        Truncator(member.content_text or "(erased)").chars(80),
        entity_url(names.MEMBER, member.id),
        member.id,
        date_format(localtime(member.created_at)),
    )
