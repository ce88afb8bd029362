"""What the platform and staff can do about notices, links and wordings."""

from typing import Any

from django.conf import settings
from rest_framework import serializers as s

from ledger.acts import Act
from ledger.acts.inputs import OPTIONAL, ChoiceField, IdField, Input, MemberIdField, PersonalText
from moderation.inputs import category_field
from moderation.member_pages import intake, links, permissions, wordings
from moderation.permissions import KEEP_RULES
from moderation.queries import targets

BLANK: dict[str, Any] = OPTIONAL | {"allow_blank": True}
URL_CHARACTERS, EXPLANATION_CHARACTERS, NAME_CHARACTERS, EMAIL_CHARACTERS = 2000, 10_000, 200, 254


class NewNotice(Input):
    url = PersonalText(label="Web address", max_length=URL_CHARACTERS, help_text="It is never fetched.")
    explanation = PersonalText(max_length=EXPLANATION_CHARACTERS)
    category = category_field(required=True)
    good_faith = s.BooleanField(label="The notifier believes the notice to be accurate and complete")
    name = PersonalText(max_length=NAME_CHARACTERS, help_text="Required, except for child abuse.", **BLANK)
    email = PersonalText(max_length=EMAIL_CHARACTERS, help_text="Required, except for child abuse.", **BLANK)
    language = s.CharField(max_length=40, help_text="The notifier's, such as `de`.", **OPTIONAL)
    target_type = ChoiceField(targets.NOUNS, **OPTIONAL)
    target_id = IdField(help_text="What is at the address, if you know. It may be private content.", **OPTIONAL)


class NewMemberLink(Input):
    user_id = MemberIdField(label="Member's id")


class NewPageLink(Input):
    decision_id = IdField(help_text="The id of a statement, a notice or a report.")


class NewWording(Input):
    rule = IdField()
    language = ChoiceField(settings.LANGUAGES)
    title = PersonalText(max_length=100)
    text = PersonalText(label="What the rule says")


GIVE_NOTICE = Act(
    "file",
    "Record a notice",
    permissions.GIVE_NOTICE,
    intake.give_notice,
    NewNotice,
    status=201,
    asks=("url", "explanation", "category", "name", "email", "language", "good_faith"),
    explanation="It joins the case of what is at the address, or else opens one of its own.",
    done="The notice is recorded.",
)
MAKE_MEMBER_LINK = Act(
    "link",
    "Make a link to a member's own page",
    permissions.GET_LINKS,
    links.make_member_link,
    NewMemberLink,
    status=201,
    explanation="For 15 minutes, whoever has it can act as that member. Give it only to somebody you have signed in.",
)
REPLACE_LINK = Act(
    "replace",
    "Replace the link",
    permissions.REPLACE_LINKS,
    links.replace,
    NewPageLink,
    explanation="The old link stops working, and the new one is sent to its member. If they cannot be "
    "reached, they are locked out of the page until somebody gives them the new link.",
    done="The link is replaced.",
)
WORD_RULE = Act(
    "word",
    "Word the rule in a language",
    KEEP_RULES,
    wordings.word_rule,
    NewWording,
    status=201,
    explanation="Members who read that language get these words in new decisions, until the rule is reworded.",
    done="The wording is saved.",
)
