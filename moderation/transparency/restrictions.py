"""Our measures in the EU's terms. A warning restricts nothing, and the EU has no value for it."""

from typing import Any, NamedTuple


class Restriction(NamedTuple):
    # For the Transparency Database.
    fields: dict[str, Any]
    end_field: str
    facts: str
    # For the yearly report: its column among the measures, and what a complaint about it is regarding.
    column: str
    complaint: str


VISIBILITY = "remove or disable access to or restrict visibility of information"
RESTRICTIONS = {
    # A hide can be undone, so it disables and does not remove.
    "hide": Restriction(
        {"decision_visibility": ["DECISION_VISIBILITY_CONTENT_DISABLED"]},
        "end_date_visibility_restriction",
        "The content was hidden from other members.",
        "Visibility restriction Disable",
        VISIBILITY,
    ),
    "lock": Restriction(
        {"decision_visibility": ["DECISION_VISIBILITY_CONTENT_INTERACTION_RESTRICTED"]},
        "end_date_visibility_restriction",
        "The discussion was closed to new posts.",
        "Visibility restriction Interaction restricted",
        VISIBILITY,
    ),
    "mute": Restriction(
        {"decision_provision": "DECISION_PROVISION_PARTIAL_SUSPENSION"},
        "end_date_service_restriction",
        "The handling of the member's reports was suspended.",
        "Provision of the service Suspension",
        "suspend or terminate the provision of the service",
    ),
    "suspend": Restriction(
        {"decision_account": "DECISION_ACCOUNT_SUSPENDED"},
        "end_date_account_restriction",
        "The account was suspended from posting.",
        "Account restriction Suspension",
        "suspend or terminate an account ",
    ),
}
