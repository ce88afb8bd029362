"""`search/` and `search/rebuilds/`."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from ledger import registry
from ledger.acts import Act
from ledger.acts.inputs import ChoiceField, Input
from ledger.api.pagination import page_limit
from ledger.api.views import AggregateViewSet, ApiView, routes
from ledger.errors import Invalid
from moderation.content.search import loader, rebuilds, searcher
from moderation.content.search.models import Rebuild

OPTIONS = ("aggregate_type", "thread_id", "category_id", "cursor")
SCOPES = {"all": "Everything"} | {name: registry.plural(name) for name in loader.TYPES}


class SearchHit(serializers.Serializer[Any]):
    aggregate_type = serializers.CharField()
    aggregate_id = serializers.CharField()
    thread_id = serializers.CharField(allow_null=True)
    kind = serializers.CharField(allow_null=True, help_text="An item's.")
    title = serializers.CharField(allow_null=True, help_text="The thread's, as plain text.")
    category_id = serializers.CharField(allow_null=True)
    author_user_id = serializers.CharField(allow_null=True)
    created_at = serializers.DateTimeField()
    hidden = serializers.BooleanField()
    deleted = serializers.BooleanField()
    rank = serializers.FloatField()
    excerpt = serializers.CharField(help_text="Escaped HTML, with the words found in `<mark>`.")


class SearchPage(serializers.Serializer[Any]):
    results = SearchHit(many=True)
    next = serializers.URLField(allow_null=True)


class Search(ApiView):
    requires = {"get": searcher.SEARCH}

    @extend_schema(
        parameters=[
            OpenApiParameter("q", required=True, description='Words, "a phrase", this or that, -without.'),
            *map(OpenApiParameter, OPTIONS),
            OpenApiParameter("limit", int),
        ],
        responses=SearchPage,
    )
    def get(self, request: Request) -> Response:
        """Threads, posts and items that hold the words, the best first."""
        asked = request.query_params
        if "q" not in asked:
            raise Invalid("Is required.", field="q")
        options = {name: asked.get(name) for name in OPTIONS}
        hits, cursor = searcher.search(by=self.principal, q=asked["q"], limit=page_limit(request), **options)
        following = cursor and replace_query_param(request.build_absolute_uri(), "cursor", cursor)
        return Response(SearchPage({"results": hits, "next": following}).data)


class SearchRebuildSerializer(serializers.ModelSerializer[Rebuild]):
    status = serializers.CharField(help_text="`running` or `completed`.")
    others = serializers.IntegerField(help_text="How many items, and pieces of the apps' own content, are done.")

    class Meta:
        model = Rebuild
        fields = ("id", "status", "entity_type", "step", "threads", "posts", "others", "created_at", "updated_at")


class NewSearchRebuild(Input):
    entity_type = ChoiceField(SCOPES, label="Index again", required=False)


REBUILD = Act(
    "rebuild",
    "Rebuild the search index",
    rebuilds.REBUILD,
    rebuilds.start,
    NewSearchRebuild,
    status=202,
    explanation="It is indexed again in the background. Search keeps answering meanwhile.",
    done="The rebuild has started.",
)


class Rebuilds(AggregateViewSet):
    """Rebuilds of the search index."""

    queryset = Rebuild.objects.all()
    serializer_class = SearchRebuildSerializer
    acts = (REBUILD,)


urlpatterns = [path("search/", Search.as_view()), *routes(search__rebuilds=Rebuilds)]
