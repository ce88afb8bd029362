"""The pages that every entity has: overview, History, comparison and Replay. Ids arrive admin-quoted."""

import re
from datetime import datetime
from typing import Any, NamedTuple

from django import forms
from django.contrib.admin.utils import unquote
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import capfirst

from ledger import access, entities, registry, visibility
from ledger.admin import diffs, form_keys, large_pages, pages, redaction, references, timeline
from ledger.admin.links import actor_entity, entity_url, url_of, web_link
from ledger.admin.names import MEMBER, names_of
from ledger.admin.time_zones import TimeField
from ledger.errors import Invalid
from ledger.formats import limits
from ledger.formats.ids import SERVER_PREFIXES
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
    at = TimeField(required=False)
    before = forms.IntegerField(required=False, min_value=2)
    old = forms.IntegerField(required=False, min_value=1)
    new = forms.IntegerField(required=False, min_value=1)

    def clean_at(self) -> datetime | None:
        """A time without a fraction means the end of that second, so that it includes an edit made during it."""
        at = self.cleaned_data["at"]
        return at if not at or re.search(r":\d\d[.,]\d", self.data["at"]) else at.replace(microsecond=999_999)


@pages.page(ROUTE, name="entity_change", permission=access.READ_LOG)
def overview(request: HttpRequest, aggregate_type: str, aggregate_id: str) -> HttpResponse:
    head, asked = _head(request, aggregate_type, aggregate_id), _asked(request)
    if not head.version:
        return _unknown(request, head)
    if registry.model_of(head.aggregate_type) is None:
        return redirect(entity_url(head.aggregate_type, head.aggregate_id, "history"))
    snapshot = entities.snapshot(head, version=asked["version"], at=asked["at"])
    past = bool(asked["version"] or asked["at"])
    model_admin = None if past else references.admin_of(head.aggregate_type)
    return _render(
        request,
        head,
        getattr(model_admin, "overview_template", "ledger/entity_overview.html"),
        tab="change",
        past=past,
        shown_version=snapshot.version,
        at=asked["at"],
        fields=_fields(head, snapshot.state, request.user),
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
    redaction.for_reader(request.user, head, changes)
    references.show_names([changes], head.aggregate_type, states[1], request.user)
    return _render(request, head, "ledger/entity_compare.html", tab="compare", old=old, new=new, changes=changes)


@pages.page(f"{ROUTE}replay/", name="entity_replay", permission=access.CHECK_STATE)
def replay_entity(request: HttpRequest, aggregate_type: str, aggregate_id: str) -> HttpResponse:
    access.require(request.user, access.CHECK_STATE)
    # An operator may repair an entity without being allowed to read it.
    replay.require_naming(request.user, unquote(aggregate_type))
    head = heads.of(unquote(aggregate_type), unquote(aggregate_id))
    replay.params_for(head.aggregate_type, head.aggregate_id)
    if request.method == "POST":
        scope = {"aggregate_type": head.aggregate_type, "aggregate_id": head.aggregate_id}
        job = form_keys.once(request, lambda: replay.start(by=request.user, check=False, **scope), back=request.path)
        return redirect(url_of(job) or "admin:index")
    changes = [
        diffs.change(diffs.label_of(head.aggregate_type, drift.field), drift.stored, drift.expected, drift.field)
        for drift in replay.preview(head.aggregate_type, head.aggregate_id)
    ]
    redaction.for_reader(request.user, head, changes)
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
    """The page of an id with no events. It has panels, because other entities' events may name that id."""
    panels = pages.panels_for(head.aggregate_type, request, head.aggregate_id)
    # A member need never register: they can post, report and be suspended by id alone.
    is_member = head.aggregate_type == MEMBER and not head.aggregate_id.startswith(SERVER_PREFIXES)
    shown = {"tab": "change", "panels": panels, "is_member": is_member}
    return _render(request, head, "ledger/entity_unknown.html", status=200 if is_member else 404, **shown)


def _asked(request: HttpRequest) -> dict[str, Any]:
    form = Moment(request.GET)
    if not form.is_valid():
        name, problems = next(iter(form.errors.items()))
        raise Invalid(str(problems[0]), field=name)
    return form.cleaned_data


def _fields(head: Head, state: dict[str, Any], reader: access.Principal) -> list[Field]:
    referred, people = references.of(head.aggregate_type, state), references.people_in(head.aggregate_type, state)
    names = names_of(map(state.get, people), reader)
    erasures = DataKey.objects.filter(stream=head.main_stream, erased_at__isnull=False)
    erased_at = erasures.order_by("-erased_at").values_list("erased_at", flat=True).first()
    personal = _ever_given(head) if erased_at else ()
    if visibility.withholds(reader, head):
        state = state | dict.fromkeys(visibility.withheld_fields(head.aggregate_type, state), visibility.EXPLANATION)
    return [
        Field(
            label,
            names.get(value) if name in people else value,
            _link(name, value, referred.get(name), reader) if value else None,
            erased_at if value is None and name in personal else None,
        )
        for name, whole in state.items()
        for label, _, value in diffs.spread(head.aggregate_type, name, None, whole)
    ]


def _ever_given(head: Head) -> list[str]:
    """Its personal fields, except those that are null only because no event set them."""
    state = entities.at_heads([head])[head.stream]
    text = state.content and (state.content.text_from or state.content.text)
    return [name for name in state.personal_fields if name == text or getattr(state, f"{name}_changed_at", True)]


def _link(name: str, value: Any, referred: str | None, reader: access.Principal) -> str | None:
    if not referred:
        return web_link(value) if name == "url" else None
    entity = actor_entity(value) if referred == MEMBER else (referred, value)
    # The server's own parts, such as the file scanner, have no page.
    if entity[0] == MEMBER and entity[1].startswith("system:"):
        return None
    return entity_url(*entity) if reader.has_perm(registry.read_permission(entity[0])) else None


def _render(request: HttpRequest, head: Head, template: str, **context: Any) -> HttpResponse:
    user, model = request.user, registry.model_of(head.aggregate_type)
    model_admin = references.admin_of(head.aggregate_type)
    readable = user.has_perm(registry.read_permission(head.aggregate_type))
    state = entities.at_heads([head]).get(head.stream) if readable else None
    tabs = {
        "change": ("Overview", readable and model),
        "history": ("History", readable and head.version),
        "compare": ("Compare", readable and model and head.version > 1),
        "replay": ("Replay", model and head.version and user.has_perm(access.CHECK_STATE)),
    }
    name = (head.aggregate_type, head.aggregate_id)
    noun = capfirst(state.noun if state else registry.noun(head.aggregate_type)) if model else head.aggregate_type
    offered = [
        command
        for command in getattr(model_admin, "commands", ())
        if state and user.has_perm(command.permission) and command.when(state)
    ]
    return pages.render(
        request,
        template,
        references.title_of(state, user) if state else f"{noun} {head.aggregate_id}",
        noun=noun,
        head=head,
        entity=state,
        has_state=model is not None,
        tabs=[(tab, label, entity_url(*name, tab)) for tab, (label, shown) in tabs.items() if shown],
        buttons=[(command, entity_url(*name, "command", command.name)) for command in offered],
        # The breadcrumbs link to the type's list, which only its readers may open.
        **({"opts": model_admin.opts} if model_admin and readable else {}),
        **context,
    )
