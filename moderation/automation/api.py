from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ledger.api.views import AggregateViewSet, WorkflowViewSet, routes
from ledger.jobs.models import Job
from moderation.api.serializers import Resource
from moderation.automation import acts, findings, outcomes, permissions, sentences, starters
from moderation.automation.models import Automation, Match, Score


class AutomationSerializer(Resource):
    sentence = s.SerializerMethodField()
    figures = s.SerializerMethodField(help_text="Its `decisions`, and how many of them were `reversed`.")
    undo_job_id = s.UUIDField(read_only=True, allow_null=True, help_text="After an undo that a job has to finish.")

    class Meta:
        model = Automation
        fields = "__all__"

    def get_sentence(self, automation: Automation) -> str:
        return sentences.of(automation)

    def get_figures(self, automation: Automation) -> dict[str, int]:
        return outcomes.figures(automation.id)._asdict()


class MatchSerializer(Resource):
    class Meta:
        model = Match
        exclude = ("slot",)


class ExplainedMatchSerializer(MatchSerializer):
    found = s.SerializerMethodField(help_text="What matched, in words.")

    def get_found(self, match: Match) -> list[str]:
        return findings.of(match, self.context["request"].user)


class ScoreSerializer(Resource):
    class Meta:
        model = Score
        fields = "__all__"


class RehearsalSerializer(Resource):
    class Meta:
        model = Job
        fields = ("id", "kind", "status", "params", "done", "total", "result", "error", "created_at", "finished_at")


class Automations(AggregateViewSet):
    queryset = Automation.objects.all()
    serializer_class = AutomationSerializer
    filterset_fields = ("status",)
    requires = {"starters": permissions.KEEP}
    acts = (acts.CREATE, acts.CHANGE, acts.WATCH, acts.ACTIVATE, acts.RETIRE, acts.UNDO)

    @extend_schema(request=None, responses=AutomationSerializer(many=True), filters=False)
    @action(["post"], detail=False, pagination_class=None)
    def starters(self, request: Request) -> Response:
        """Add the starter drafts whose names are not in use, and list those."""
        return Response(AutomationSerializer(starters.add(), many=True).data)


class Rehearsals(WorkflowViewSet):
    queryset = Job.objects.all()
    serializer_class = RehearsalSerializer
    acts = (acts.REHEARSE,)


class Matches(AggregateViewSet):
    queryset = Match.objects.all()
    serializer_class = MatchSerializer
    filterset_fields = ("automation_id", "outcome", "target_type", "target_id", "user_id")

    def get_serializer_class(self) -> Any:
        return ExplainedMatchSerializer if self.action == "retrieve" else MatchSerializer


class Scores(AggregateViewSet):
    queryset = Score.objects.all()
    serializer_class = ScoreSerializer
    filterset_fields = ("target_type", "target_id", "name")
    acts = (acts.SCORE,)


urlpatterns = [
    *routes(automations=Automations, automation_matches=Matches, scores=Scores),
    *routes(automations=Rehearsals),
]
