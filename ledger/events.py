"""What the ledger records about itself."""

from datetime import datetime
from typing import Literal

from ledger import access, registry
from ledger.payloads import Payload

DENIAL = registry.aggregate(
    "ledger.denial",
    read_permission=access.permission(
        "ledger.view_denials", "Read denied writes", roles=[access.OPERATOR, access.MODERATOR], reads_only=True
    ),
)
ERASURE = registry.aggregate(
    "ledger.erasure",
    read_permission=access.permission(
        "ledger.view_erasures", "Read which keys were destroyed", roles=[access.PRIVACY_OFFICER], reads_only=True
    ),
)
ERASURE_NOTICE = registry.aggregate(
    "ledger.erasure_notice",
    read_permission=access.permission(
        "ledger.view_erasure_notices",
        "Read what was erased",
        roles=[access.PLATFORM, access.PRIVACY_OFFICER],
        reads_only=True,
    ),
)
# Its id is the member's.
ERASED_MEMBER = registry.aggregate("ledger.erased_member", read_permission="ledger.view_erasures")
# For operators' acts that have no state. Each gets a new id.
OPERATION = registry.aggregate("ledger.operation", read_permission=access.READ_OPERATIONS)


@registry.event("ledger.denied", on=DENIAL, says="was denied a write", first=True)
class WriteDenied(Payload):
    """A gate refused a write. The refused payload is never kept."""

    gate: str
    reason: str
    proposed_event_type: str
    proposed_aggregate_type: str
    proposed_aggregate_id: str


@registry.event("ledger.keys_destroyed", on=ERASURE, says="destroyed data keys", first=True)
class KeysDestroyed(Payload):
    """Data keys were destroyed. This is what accounts for their absence."""

    key_ids: list[str]
    # The id of the request or policy that called for it.
    cause: str


class ErasedData(Payload):
    aggregate_type: str
    aggregate_id: str
    # The member whose data in it went, or null for data that was nobody's.
    owner_id: str | None


@registry.event("privacy.data_erased", on=ERASURE_NOTICE, says="erased personal data", first=True)
class DataErased(Payload):
    """Personal data that the platform could read is erased. The platform should delete its own copies."""

    erased: list[ErasedData]
    # The id of the deletion request, or `policy:SUBJECT`, `import:SOURCE`, `journal` or `upgrade`.
    cause: str


@registry.event("ledger.member_erased", on=ERASED_MEMBER, says="closed the member to new personal data", first=True)
class MemberErased(Payload):
    """From here on, the ledger takes no personal data of this member."""

    cause: str


Place = Literal["tables", "statistics", "write_ahead_log", "file_versions"]


@registry.event("ledger.scrubbed", on=OPERATION, says="cleared what erasures had left", first=True)
class Scrubbed(Payload):
    """The places in `cleared` hold nothing of the data whose keys were destroyed before `started_at`."""

    started_at: datetime
    cleared: list[Place]
