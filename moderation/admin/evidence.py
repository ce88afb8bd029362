"""What a moderator reads before deciding: the content, its surroundings, and its author's record."""

from typing import Any

from django.contrib.admin.utils import quote
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse

from ledger import entities, erasure, registry
from ledger.admin import diffs, large_pages, pages
from ledger.admin.names import names_of
from ledger.aggregates import abridged
from ledger.entities import Name
from ledger.formats.ids import as_uuid
from ledger.identity.events import USER
from moderation import permissions
from moderation.content.events import POST, THREAD
from moderation.content.models import Post
from moderation.models import Action, Case, Suspension
from moderation.queries import queue, standing, statements, targets
from moderation.queries.targets import Target
from moderation.services import reports

NEIGHBOURS = 2
RECORD_SHOWN = 6


def content(target: Target, version: int, reader: Any) -> dict[str, Any]:
    """The target as it was at a version, and what has become of it."""
    large_pages.take_turn_for(entities.head(target.type, target.id).largest)
    then = target
    if 0 < version < target.version:
        then = target._replace(state=entities.from_events(type(target.state), target.id, version=version))
    reworded = then.text != target.text and then.text is not None and target.text is not None
    flags = [flag for flag in ("deleted", "hidden", "locked") if getattr(target.state, flag, False)]
    return {
        "target": target,
        "then": then,
        "author": names_of([target.user_id], reader).get(target.user_id or ""),
        "diff": diffs.text_diff(str(then.text), str(target.text)) if reworded else None,
        "flags": [flag if getattr(then.state, flag, False) else f"{flag} since" for flag in flags],
    }


def surroundings(target: Target, reader: Any) -> dict[str, Any] | None:
    """A post among its neighbours, a thread's opening, a member's latest posts, or an attachment's post."""
    if not (targets.exists(target) and reader.has_perm(registry.read_permission(POST))):
        return None
    if target.type == POST:
        at = target.state.created_at
        others = abridged(Post.objects.filter(thread_id=target.state.thread_id).exclude(id=target.id))
        before = list(others.filter(created_at__lte=at).order_by("-created_at")[:NEIGHBOURS])
        posts = [*before[::-1], target.state, *others.filter(created_at__gt=at).order_by("created_at")[:NEIGHBOURS]]
    else:
        found = {
            THREAD: Post.objects.filter(thread_id=target.id).order_by("created_at"),
            USER: Post.objects.filter(author_user_id=target.id).order_by("-created_at"),
        }
        parent = target.state and target.state.parent()
        its_post = Post.objects.filter(id=parent[1]) if parent and parent[0] == POST else Post.objects.none()
        posts = list(abridged(found.get(target.type, its_post))[: 2 * NEIGHBOURS])
    names = names_of((post.author_user_id for post in posts), reader)
    headings = {POST: "In the thread", THREAD: "The first posts", USER: "Their latest posts"}
    thread = targets.find(THREAD, target.state.thread_id).state if target.type == POST else None
    rows = [(post, names.get(post.author_user_id or "", "No author"), post is target.state) for post in posts]
    if not posts:
        return None
    shown = {"heading": headings.get(target.type, "Its post"), "thread": thread, "posts": rows}
    start = target.state if target.type == POST else posts[0]
    whole = reverse("admin:content_read_thread", args=[quote(start.thread_id)], query={"from": start.id})
    return shown if target.type == USER else shown | {"whole": whole}


def record_of(member_id: str) -> dict[str, Any]:
    member = targets.find(USER, member_id)
    ends = list(standing.suspensions(standing.ACTIVE).filter(user_id=member_id).values_list("valid_to", flat=True))
    return {
        "member": member,
        "erased": erasure.is_member_erased(member_id),
        "suspended": ends and standing.until(max(filter(None, ends)) if all(ends) else None),
        "muted": reports.is_muted(member_id),
        "posts": queue.count(Post.objects.filter(author_user_id=member_id)),
        "cases": queue.count(Case.objects.filter(user_id=member_id, merged_into=None)),
        "sanctions": standing.counts([member_id])[member_id],
        "served": queue.count(standing.suspensions("expired").filter(user_id=member_id)),
        "decisions": with_statuses(statements.latest(member_id, limit=RECORD_SHOWN)),
    }


def with_statuses(decisions: Any) -> list[tuple[Action | Suspension, str, str]]:
    """Each decision, what it did, and whether it stands."""
    standings = standing.of(decisions)
    # A generated id tells a reader nothing, so such a target is called by its text.
    unnamed = {
        (one.target_type, one.target_id): None
        for one in decisions
        if isinstance(one, Action) and as_uuid(one.target_id)
    }
    texts = targets.excerpts(dict(unnamed), length=40)
    return [(one, _in_words(one, texts), standings[one.id].status) for one in decisions]


def _in_words(decision: Action | Suspension, texts: dict[Name, targets.Excerpt]) -> str:
    if isinstance(decision, Suspension):
        return f"Suspension {standing.until(decision.valid_to)}" if decision.valid_to else "Indefinite suspension"
    if decision.action == Action.Kind.WARN:
        return "Warning"
    if (excerpt := texts.get((decision.target_type, decision.target_id))) is None:
        return str(decision)
    return f"{decision.action.capitalize()} {registry.noun(decision.target_type)} {excerpt.text or '(erased)'}"


def standing_notice(says: str, decisions: list[Any]) -> list[str]:
    """For the top of a form: what stands already."""
    notice = {"says": says, "decisions": with_statuses(decisions)}
    return [render_to_string("moderation/panels/standing.html", notice)] if decisions else []


def on_target(request: HttpRequest, target: Target) -> list[str]:
    return standing_notice(f"This stands on the {target.noun} already:", standing.on(*target.name))


def alongside(request: HttpRequest, decision: Action | Suspension) -> list[str]:
    return standing_notice("This will still stand, and keep the restriction in force:", standing.alongside(decision))


def before_reversing(request: HttpRequest, action: Action) -> list[str]:
    return [
        *alongside(request, action),
        *pages.panels_for("case target", request, action.target_type, action.target_id),
    ]


def permitted(user: Any) -> dict[str, bool]:
    wanted = {"act": permissions.ACT, "suspend": permissions.SUSPEND, "mute": permissions.WORK_CASES}
    return {name: user.has_perm(permission) for name, permission in wanted.items()}
