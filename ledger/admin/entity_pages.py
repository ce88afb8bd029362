"""The pages that every entity has: overview, History, comparison and Replay. Ids arrive admin-quoted."""

from datetime import datetime
from typing import Any, NamedTuple

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from ledger import access, entities, registry
from ledger.admin import diffs, form_keys, large_pages, pages, timeline
from ledger.admin.links import actor_url, entity_url, url_of
from ledger.errors import Invalid
from ledger.formats import limits
from ledger.integrity import replay
from ledger.models import DataKey
from ledger.store import heads
from ledger.store.heads import Head

VERSIONS_SHOWN = 25
ROUTE = "entities/<str:aggregate_type>/<str:aggregate_id>/"


class Field(NamedTuple):
    label: str
    value: Any
    url: str | None
    erased_at: datetime | None


class Moment(forms.Form):
    version = forms.IntegerField(required=False, min_value=1)
    at = forms.DateTimeField(required=False)
    before = forms.IntegerField(required=False, min_value=2)
    old = forms.IntegerField(required=False, min_value=1)
    new = forms.IntegerField(required=False, min_value=1)


@pages.page(ROUTE, name="entity_change", permission=access.READ_LOG)
def overview(request: HttpRequest, aggregate_type: str, aggregate_id: str) -> HttpResponse:
    head, asked = _head(request, aggregate_type, aggregate_id), _asked(request)
    if not head.version:
        return _unknown(request, head)
    if registry.model_of(head.aggregate_type) is None:
        return redirect(entity_url(head.aggregate_type, head.aggregate_id, "history"))
    snapshot = entities.snapshot(head, version=asked["version"], at=asked["at"])
    past = bool(asked["version"] or asked["at"])
    return _render(
        request,
        head,
        "ledger/entity_overview.html"
        if past
        else getattr(_admin_of(head), "overview_template", "ledger/entity_overview.html"),
        tab="change",
        past=past,
        shown_version=snapshot.version,
        at=asked["at"],
        fields=_fields(head, snapshot.state),
        panels=[] if past else pages.panels_for(head.aggregate_type, request, head.aggregate_id),
    )


@pages.page(f"{ROUTE}history/", name="entity_history", permission=access.READ_LOG)
def history(request: HttpRequest, aggregate_type: str, aggregate_id: str) -> HttpResponse:
    head = entities.required(_head(request, aggregate_type, aggregate_id))
    last = min(head.version, (_asked(request)["before"] or head.version + 1) - 1)
    first = max(1, last - min(VERSIONS_SHOWN - 1, limits.READ_BYTES // (head.largest + 1)))
    entries = timeline.with_changes(head, first, last, request.user)
    return _render(request, head, "ledger/entity_history.html", tab="history", entries=entries, first=first)


@pages.page(f"{ROUTE}compare/", name="entity_compare", permission=access.READ_LOG)
def compare(request: HttpRequest, aggregate_type: str, aggregate_id: str) -> HttpResponse:
    head, asked = entities.required(_head(request, aggregate_type, aggregate_id)), _asked(request)
    old, new = asked["old"] or 1, asked["new"] or head.version
    states = [entities.snapshot(head, version=version).state for version in (old, new)]
    changes = diffs.changes(head.aggregate_type, *states)
    return _render(request, head, "ledger/entity_compare.html", tab="compare", old=old, new=new, changes=changes)


@pages.page(f"{ROUTE}replay/", name="entity_replay", permission=access.CHECK_STATE)
def replay_entity(request: HttpRequest, aggregate_type: str, aggregate_id: str) -> HttpResponse:
    access.require(request.user, access.CHECK_STATE)
    # An operator may repair an entity without being allowed to read it.
    head = heads.of(unquote(aggregate_type), unquote(aggregate_id))
    replay.params_for(head.aggregate_type, head.aggregate_id)
    if request.method == "POST":
        scope = {"aggregate_type": head.aggregate_type, "aggregate_id": head.aggregate_id}
        job = form_keys.once(request, lambda: replay.start(by=request.user, check=False, **scope), back=request.path)
        return redirect(url_of(job) or "admin:index")
    readable = request.user.has_perm(registry.read_permission(head.aggregate_type))
    changes = [
        diffs.change(
            diffs.label_of(head.aggregate_type, drift.field),
            *((drift.stored, drift.expected) if readable else ("(hidden)",) * 2),
        )
        for drift in replay.preview(head.aggregate_type, head.aggregate_id)
    ]
    return _render(
        request,
        head,
        "ledger/entity_replay.html",
        tab="replay",
        changes=changes,
        may_replay=request.user.has_perm(access.REPLAY),
    )


def _head(request: HttpRequest, aggregate_type: str, aggregate_id: str) -> Head:
    access.require(request.user, registry.read_permission(unquote(aggregate_type)))
    head = heads.of(unquote(aggregate_type), unquote(aggregate_id))
    large_pages.take_turn_for(head.largest)
    return head


def _unknown(request: HttpRequest, head: Head) -> HttpResponse:
    """The 404 page of an id with no events. It has panels, because other entities' events may name that id."""
    panels = pages.panels_for(head.aggregate_type, request, head.aggregate_id)
    return _render(request, head, "ledger/entity_unknown.html", tab="change", panels=panels, status=404)


def _asked(request: HttpRequest) -> dict[str, Any]:
    form = Moment(request.GET)
    if not form.is_valid():
        name, problems = next(iter(form.errors.items()))
        raise Invalid(str(problems[0]), field=name)
    return form.cleaned_data


def _admin_of(head: Head) -> Any:
    model = registry.model_of(head.aggregate_type)
    return admin.site.get_model_admin(model) if model and admin.site.is_registered(model) else None


def _fields(head: Head, state: dict[str, Any]) -> list[Field]:
    references = getattr(_admin_of(head), "references", {})
    personal = registry.models()[head.aggregate_type].personal_fields
    erasures = DataKey.objects.filter(stream=head.main_stream, erased_at__isnull=False)
    erased_at = erasures.order_by("-erased_at").values_list("erased_at", flat=True).first()
    return [
        Field(
            diffs.label_of(head.aggregate_type, name),
            value,
            (actor_url(value) if references[name] == "user" else entity_url(references[name], value))
            if value and name in references
            else None,
            erased_at if value is None and name in personal else None,
        )
        for name, value in state.items()
    ]


def _render(request: HttpRequest, head: Head, template: str, **context: Any) -> HttpResponse:
    user, model, model_admin = request.user, registry.model_of(head.aggregate_type), _admin_of(head)
    readable = user.has_perm(registry.read_permission(head.aggregate_type))
    state = entities.at_heads([head]).get(head.stream) if readable else None
    tabs = {
        "change": ("Overview", readable and model),
        "history": ("History", readable and head.version),
        "compare": ("Compare", readable and model and head.version > 1),
        "replay": ("Replay", model and head.version and user.has_perm(access.CHECK_STATE)),
    }
    name = (head.aggregate_type, head.aggregate_id)
    offered = [
        command
        for command in getattr(model_admin, "commands", ())
        if state and user.has_perm(command.permission) and command.when(state)
    ]
    title_for = getattr(model_admin, "title_for", lambda request, state: str(state))
    return pages.render(
        request,
        template,
        title_for(request, state) if state else " ".join(name),
        head=head,
        entity=state,
        has_state=model is not None,
        tabs=[(tab, label, entity_url(*name, tab)) for tab, (label, shown) in tabs.items() if shown],
        buttons=[(command, entity_url(*name, "command", command.name)) for command in offered],
        **({"opts": model_admin.opts} if model_admin else {}),
        **context,
    )
