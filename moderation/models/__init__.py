from moderation.models.authorities import Order, TrustedFlagger
from moderation.models.cases import Case, Note, Reading, Report, Reporter, Resolution, verdict
from moderation.models.decisions import Action, Appeal, Batch, Decision, Rule, Suspension

__all__ = [
    "Action",
    "Appeal",
    "Batch",
    "Case",
    "Decision",
    "Note",
    "Order",
    "Reading",
    "Report",
    "Reporter",
    "Resolution",
    "Rule",
    "Suspension",
    "TrustedFlagger",
    "verdict",
]
