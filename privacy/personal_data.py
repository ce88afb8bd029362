"""Holds, for other apps to ask about; a member's own requests; and exports, which go when their data is erased."""

from collections.abc import Iterator, Sequence

from django.db.models import QuerySet
from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_noop

from ledger import entities, erasure, member_export, retention
from ledger.aggregates import Aggregate
from ledger.formats.ids import SERVER_PREFIXES
from ledger.identity.events import USER
from ledger.models import DataKey
from privacy.exports import export_files
from privacy.models import Deletion, Export
from privacy.scope import coverage
from privacy.scope.resources import Resource
from privacy.services import exports

# Every export names these: a count would tell the platform of a hold.
member_export.withheld.add(
    "privacy_reasons",
    member_export.Withheld(
        gettext_noop("Any reasons that privacy officers gave for erasing or keeping data"),
        gettext_noop(
            "They may concern legal proceedings or other people. Ask the community's privacy officer about them."
        ),
    ),
)


@member_export.section(
    "privacy_requests", title=gettext_noop("Your other requests to erase or export your data"), order=45
)
def requests_about(member_id: str) -> Iterator[member_export.Item]:
    about = {"resource_type": USER, "resource_id": member_id}
    for deletion in Deletion.objects.filter(**about).order_by("created_at", "id").iterator():
        # Any finer status would tell of a hold.
        status = "open" if deletion.is_open else deletion.status
        times = {name: getattr(deletion, name) for name in ("received_at", "due_at", "ended_at")}
        yield _request("deletion", deletion.id, status=status, **times)
    # The one that is being made is pending.
    earlier = Export.objects.filter(**about).exclude(status=Export.Status.PENDING)
    for export in earlier.order_by("created_at", "id").iterator():
        times = {name: getattr(export, name) for name in ("created_at", "expires_at")}
        yield _request("export", export.id, status=str(export.status_now), **times)


def _request(kind: str, request_id: str, **facts: object) -> member_export.Item:
    return member_export.Item({"kind": kind, "id": request_id} | facts, heading=capfirst(gettext(kind)), shown=facts)


@retention.hold_checks.register
def is_held(state: Aggregate) -> bool:
    """Whether a hold keeps it. A hold placed after its erasure keeps nothing, not even a file that awaits removal."""
    resource = Resource.of_aggregate(state.aggregate_type, state.id)
    return bool(coverage.holds_on_aggregate(state)) and not (resource and resource.is_erased())


@retention.key_hold_checks.register
def held_keys(keys: Sequence[DataKey]) -> set[str]:
    """The ids of the held keys. An erased member's are judged as in a person's erasure, others as whole aggregates."""
    closed = erasure.erased_among(key.owner for key in keys)
    found = coverage.holds_by_key([key for key in keys if key.owner in closed], whole_aggregates=False)
    found |= coverage.holds_by_key([key for key in keys if key.owner not in closed], whole_aggregates=True)
    return {key_id for key_id, holds in found.items() if holds}


@retention.erasure_steps.register
def withdraw_exports(keys: Sequence[DataKey]) -> None:
    # An export also has the revisions that a former owner wrote.
    states = entities.find_all(map(coverage.name_of, keys)).values()
    owners = {key.owner for key in keys} | {state.content_author for state in states if state.former_authors()}
    exports.withdraw(member_ids={owner for owner in owners if owner and not owner.startswith(SERVER_PREFIXES)})


@retention.member_steps.register
def withdraw_members_exports(member_id: str) -> None:
    exports.withdraw(member_ids=[member_id])


@retention.scrub_steps.register
def forget_removed_exports(keys: QuerySet[DataKey]) -> None:
    export_files.forget_deleted()
