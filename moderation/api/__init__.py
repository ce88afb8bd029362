from django.urls import path

from ledger.api.views import routes
from moderation.api import cases, decisions

urlpatterns = [
    *routes(
        reports=cases.Reports,
        cases=cases.Cases,
        muted_reporters=cases.MutedReporters,
        orders=cases.Orders,
        trusted_flaggers=cases.TrustedFlaggers,
        actions=decisions.Actions,
        bulk_actions=decisions.BulkActions,
        spam_removals=decisions.SpamRemovals,
        suspensions=decisions.Suspensions,
        rules=decisions.Rules,
        statements=decisions.Statements,
        appeals=decisions.Appeals,
    ),
    path("cases/<str:id>/notes/", cases.Notes.as_view({"get": "list", "post": "note"})),
]
