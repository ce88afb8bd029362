"""What a moderator reads before deciding: the content, and its author's record."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.text import capfirst

from ledger import entities, erasure
from ledger.admin import diffs, large_pages, pages
from ledger.admin.names import names_of
from ledger.aggregates import Aggregate
from ledger.entities import Name
from ledger.formats.ids import as_uuid
from ledger.identity import merges
from ledger.identity.events import USER
from moderation import permissions
from moderation.content.events import ITEM
from moderation.content.models import Item, Post
from moderation.models import Action, Case, Report, Suspension
from moderation.queries import queue, standing, statements, targets
from moderation.queries.targets import Target
from moderation.services import reporters, suspensions

RECORD_SHOWN = 6
TEXTS_SHOWN = 10


def content(target: Target, about: Case | Action | Report, reader: Any, *, withheld: bool) -> dict[str, Any]:
    """The target as it was when it was reported or acted on, and what has become of it."""
    large_pages.take_turn_for(entities.head(target.type, target.id).largest)
    now = target.state
    then = now and _as_it_was(now, about.target_version, getattr(about, "target_as_of", None))
    old, new = (each.content_texts() if each and not withheld else {} for each in (then, now))
    others = [] if withheld or not old else _other_reported_texts(now, about, [old, new])
    names = [name for texts in (old, new, *others) for name in texts]
    # A single text needs no label.
    labels = {name: capfirst(name.replace("_", " ")) for name in names} if target.type in (USER, ITEM) else {}
    reworded = [name for name in old | new if old and new and old.get(name) != new.get(name)]
    author_id = then.content_author if then else None
    people = names_of([author_id, target.user_id], reader)
    flags = [flag for flag in ("deleted", "hidden", "locked") if getattr(now, flag, False)]
    return {
        "target": target,
        "is_known": now is not None and now.has_begun,
        "is_erased": then is not None and then.content_text is None,
        "withheld": withheld,
        "texts": [(labels.get(name), text) for name, text in old.items()],
        "diffs": [(labels.get(name), diffs.text_diff(old.get(name, ""), new.get(name, ""))) for name in reworded],
        "url": None if withheld else getattr(now, "url", None),
        "others": [[(labels.get(name), text) for name, text in texts.items()] for texts in others],
        "author_id": author_id,
        "author": people.get(author_id or ""),
        "owner": then and author_id != target.user_id and people.get(target.user_id or "", "nobody"),
        "flags": [flag if getattr(then, flag, False) else f"{flag} since" for flag in flags],
        "while_suspended": _while_suspended(target),
        "is_dated_by_report": now is not None and now.created_at == about.created_at,
    }


def is_refresh(request: HttpRequest) -> bool:
    """A refresh replaces only the live parts of a page, so it gets no private text and is no reading."""
    return "HX-Request" in request.headers


def _as_it_was(now: Aggregate, version: int, as_of: datetime | None) -> Aggregate:
    if not (version and (as_of or version < now.version)):
        return now
    return entities.from_events(type(now), now.id, version=version, until=as_of) or now


def _other_reported_texts(now: Aggregate, about: Aggregate, shown: list[dict[str, str]]) -> list[dict[str, str]]:
    """What a case's later reports were about, where that is neither its first text nor its present one."""
    found: list[dict[str, str]] = []
    if isinstance(about, Case) and about.target_version < now.version:
        seen = Report.objects.filter(case_id=about.id).values_list("target_version", "target_as_of").distinct()
        for version, as_of in seen.order_by("target_version")[:TEXTS_SHOWN]:
            if (texts := _as_it_was(now, version, as_of).content_texts()) and texts not in (*shown, *found):
                found.append(texts)
    return found


def _while_suspended(target: Target) -> str | None:
    if target.type == USER or not (target.state and target.user_id):
        return None
    content, theirs = target.state.content, suspensions.of_people([target.user_id])[target.user_id]
    edited_at = getattr(target.state, f"{content.text_from or content.text}_changed_at", None)
    moments = {"posted while suspended": target.state.created_at, "edited while its author was suspended": edited_at}
    return next((says for says, at in moments.items() if at and any(one.covers(at) for one in theirs)), None)


def record_of(member_id: str) -> dict[str, Any]:
    accounts = merges.accounts(member_id)
    member, ends = targets.find(USER, accounts[0]), [one.valid_to for one in standing.on_member(member_id)]
    return {
        "member": member,
        "merged": accounts[1:],
        "erased": erasure.is_member_erased(member_id),
        "suspended": ends and standing.until(max(filter(None, ends)) if all(ends) else None),
        "muted": next(iter(reporters.mutes_of(accounts)), None),
        "posts": queue.count(Post.objects.filter(author_user_id__in=accounts)),
        "made": queue.count(Item.objects.filter(author_user_id__in=accounts)),
        "cases": queue.count(Case.objects.filter(user_id__in=accounts, merged_into=None)),
        "sanctions": standing.counts([member_id])[member_id],
        "served": queue.count(standing.suspensions("expired").filter(user_id__in=accounts)),
        "decisions": with_statuses(statements.latest(member_id, limit=RECORD_SHOWN)),
    }


def with_statuses(decisions: Any) -> list[tuple[Action | Suspension, str, str]]:
    """Each decision, what it did, and whether it stands."""
    standings = standing.of(decisions)
    # A generated id tells a reader nothing, so such a target is called by its text.
    unnamed = {one.target: None for one in decisions if isinstance(one, Action) and as_uuid(one.target_id)}
    texts = targets.excerpts(dict(unnamed), length=40)
    return [(one, _in_words(one, texts), standings[one.id].status) for one in decisions]


def _in_words(decision: Action | Suspension, texts: dict[Name, targets.Excerpt]) -> str:
    if isinstance(decision, Suspension):
        return f"Suspension {standing.until(decision.valid_to)}" if decision.valid_to else "Indefinite suspension"
    if decision.action == Action.Kind.WARN:
        return "Warning"
    if decision.action == Action.MUTE:
        return f"Mute {standing.until(decision.valid_to)}" if decision.valid_to else "Indefinite mute"
    if (excerpt := texts.get(decision.target)) is None:
        return str(decision)
    return (
        f"{decision.action.capitalize()} {decision.object_noun} {'(erased)' if excerpt.text is None else excerpt.text}"
    )


def standing_notice(says: str, decisions: list[Any]) -> list[str]:
    """For the top of a form: what stands already."""
    notice = {"says": says, "decisions": with_statuses(decisions)}
    return [render_to_string("moderation/panels/standing.html", notice)] if decisions else []


def on_target(request: HttpRequest, target: Target) -> list[str]:
    return standing_notice(f"This stands on the {target.noun} already:", standing.on(*target.name))


def cautions(request: HttpRequest, kinds: Collection[str], ids: Collection[str] | None = None) -> list[str]:
    """What these measures do for good on the targets' platforms, or on any if the targets are not known yet."""
    return pages.panels_for("before deciding", request, kinds, ids)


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
