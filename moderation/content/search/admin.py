from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from ledger.admin import pages
from ledger.admin.commands import commands_of
from ledger.admin.lists import AggregateAdmin
from ledger.admin.names import names_of
from ledger.admin.navigation import Entry
from ledger.errors import Invalid
from moderation.content.search import searcher
from moderation.content.search.api import REBUILD, SCOPES
from moderation.content.search.models import Rebuild

PAGE_HITS = 25


@pages.page(
    "find/", name="content_search", permission=searcher.SEARCH, sidebar=Entry("Community", "Search", "search", 5)
)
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
        request,
        "search/find.html",
        "Search",
        q=q,
        rows=rows,
        following=results.cursor,
        problem=problem,
        asked=options,
        types={name: SCOPES[name] for name in searcher.readable_types(request.user)},
    )


@admin.register(Rebuild)
class RebuildAdmin(AggregateAdmin):
    sidebar = Entry("Operations", "Search index", "manage_search", 70)
    list_display = ("created_at", "scope", "status", "threads", "posts", "others", "updated_at")
    overview_template = "search/rebuild.html"
    list_commands = commands_of(REBUILD)

    def scope(self, rebuild: Rebuild) -> str:
        return SCOPES[rebuild.entity_type]
