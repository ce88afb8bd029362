from moderation.models.cases import Case, Note, Reading, Report, Reporter, Resolution, verdict
from moderation.models.decisions import Action, Appeal, Batch, Decision, Rule, Suspension

__all__ = [
    "Action",
    "Appeal",
    "Batch",
    "Case",
    "Decision",
    "Note",
    "Reading",
    "Report",
    "Reporter",
    "Resolution",
    "Rule",
    "Suspension",
    "verdict",
]
