"""The acts on authorities' orders and on trusted flaggers."""

from django import forms
from rest_framework import serializers as s

from ledger import entities
from ledger.acts import Act
from ledger.acts.inputs import (
    OPTIONAL,
    ChoiceField,
    IdField,
    Input,
    MemberIdField,
    MomentField,
    PersonalObject,
    PersonalText,
)
from moderation import categories, permissions
from moderation.content.events import POST
from moderation.inputs import category_field
from moderation.models import Order
from moderation.queries import targets
from moderation.services import orders, reporters


class NewOrder(Input):
    authority = PersonalText(max_length=200)
    country = s.CharField(
        max_length=2,
        help_text="The authority's, as a code of two letters.",
        style={"form": forms.ChoiceField(choices={"": ""} | {code: code for code in categories.COUNTRIES})},
    )
    reference = PersonalText(max_length=200, help_text="The authority's own, for this order.")
    kind = ChoiceField(Order.Kind.choices, label="It orders us to")
    target_type = ChoiceField(targets.NOUNS, label="About a", initial=POST)
    target_id = IdField(label="With the id")
    category = category_field(required=True)
    received_at = MomentField(label="Received", help_text="Now by default.", **OPTIONAL)
    due_at = MomentField(label="Due", **OPTIONAL)
    content = PersonalObject(help_text="As for a report.", **OPTIONAL)


class OrderCorrection(Input):
    category = category_field(required=True)
    due_at = MomentField(label="Due", help_text="None by default.", **OPTIONAL)


class OrderAnswer(Input):
    answer = PersonalText(
        help_text="What the authority was told. It outlives any erasure, so leave the member's data out.",
        allow_blank=True,
        **OPTIONAL,
    )


class NewFlagger(Input):
    user_id = MemberIdField(label="Member's id")
    name = PersonalText(max_length=200, help_text="The organisation's.")
    categories = s.ListField(
        child=s.CharField(),
        max_length=100,
        help_text="Their fields, among the EU's categories. All by default.",
        style={
            "form": forms.MultipleChoiceField(
                choices=categories.CATEGORIES,
                required=False,
                widget=forms.CheckboxSelectMultiple,
                help_text="Choose none for all.",
            )
        },
        **OPTIONAL,
    )


def _received(order: Order) -> str:
    if getattr(order, "repeated", False):
        return "That order was already recorded."
    known = entities.exists(order.target_type, order.target_id)
    return "The order is recorded." + (
        "" if known else f" The ledger has not seen that {order.target_noun}: check its id."
    )


RECEIVE_ORDER = Act(
    "receive",
    "Record an order",
    permissions.RECORD_ORDERS,
    orders.receive,
    NewOrder,
    by_caller=True,
    status=201,
    asks=("authority", "country", "reference", "kind", "target_type", "target_id", "category", "received_at", "due_at"),
    explanation="Its target's case stands first in the queue until the order is answered.",
    done=_received,
)
AMEND_ORDER = Act(
    "amend",
    "Correct",
    permissions.WORK_CASES,
    orders.amend,
    OrderCorrection,
    "order_id",
    done="The order is corrected.",
    when=lambda order: not order.completed_at,
)
COMPLETE_ORDER = Act(
    "complete",
    "Record our answer",
    permissions.WORK_CASES,
    orders.complete,
    OrderAnswer,
    "order_id",
    explanation="This sends nothing and hides nothing. Decide the case and answer the authority first.",
    done="The order is answered.",
    when=lambda order: not order.completed_at,
)
TRUST = Act(
    "trust",
    "Add a trusted flagger",
    permissions.KEEP_FLAGGERS,
    reporters.trust,
    NewFlagger,
    status=201,
    explanation="Their new reports in their fields stand ahead of all but orders.",
    done="The member is a trusted flagger.",
)
REVOKE_TRUST = Act(
    "revoke",
    "Revoke",
    permissions.KEEP_FLAGGERS,
    reporters.revoke_trust,
    subject="flagger_id",
    explanation="Their new reports will be ordinary ones. Open cases keep their place.",
    done="They are no longer a trusted flagger.",
    when=lambda flagger: not flagger.revoked_at,
    dangerous=True,
)
