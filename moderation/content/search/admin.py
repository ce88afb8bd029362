from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from ledger.admin import navigation, pages
from ledger.admin.commands import Command
from ledger.admin.lists import AggregateAdmin
from ledger.admin.names import names_of
from ledger.errors import Invalid
from moderation.content.events import POST, THREAD
from moderation.content.search import rebuilds, searcher
from moderation.content.search.models import Rebuild

PAGE_HITS = 25
SCOPES = {"all": "Threads and posts", THREAD: "Threads", POST: "Posts"}

navigation.link(
    "Community", "Search", icon="search", url_name="admin:content_search", permission=searcher.SEARCH, order=5
)
navigation.link(
    "Operations",
    "Search index",
    icon="manage_search",
    url_name="admin:search_rebuild_changelist",
    permission="search.view_rebuild",
    order=70,
)


@pages.page("find/", name="content_search", permission=searcher.SEARCH)
def search(request: HttpRequest) -> HttpResponse:
    q = request.GET.get("q", "")
    options = {name: request.GET.get(name) or None for name in ("aggregate_type", "thread_id", "cursor")}
    results, problem = searcher.Results([], None), None
    try:
        results = searcher.search(by=request.user, q=q, limit=PAGE_HITS, **options)
    except Invalid as error:
        problem = f"The search is too long. {error.message}" if error.field == "q" else str(error)
    names = names_of((hit.author_user_id for hit in results.hits), request.user)
    rows = [(hit, names.get(hit.author_user_id or "")) for hit in results.hits]
    return pages.render(
        request, "search/find.html", "Search", q=q, rows=rows, following=results.cursor, problem=problem, asked=options
    )


class RebuildForm(forms.Form):
    entity_type = forms.ChoiceField(label="Index again", choices=list(SCOPES.items()), required=False)


@admin.register(Rebuild)
class RebuildAdmin(AggregateAdmin):
    list_display = ("created_at", "scope", "status", "threads", "posts", "updated_at")
    overview_template = "search/rebuild.html"
    list_commands = [
        Command(
            "rebuild",
            "Rebuild the search index",
            rebuilds.REBUILD,
            run=lambda request, entity_type: rebuilds.start(entity_type=entity_type or "all"),
            form=RebuildForm,
            explanation="Threads and posts are indexed again in the background. Search keeps answering meanwhile.",
            done="The rebuild has started.",
        )
    ]

    @admin.display(description="Scope")
    def scope(self, rebuild: Rebuild) -> str:
        return SCOPES[rebuild.entity_type]
