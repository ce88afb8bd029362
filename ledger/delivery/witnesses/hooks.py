from collections.abc import Iterator

from ledger.delivery.witnesses.models import Cosignature
from ledger.formats.checkpoint import Checkpoint
from ledger.log import cosigned


@cosigned.sources.register
def kept() -> Iterator[cosigned.Cosignature]:
    rows = Cosignature.objects.order_by("contact_id")
    for note, signature, size, latest, error in rows.values_list(
        "note", "signature", "size", "contact__size", "contact__error"
    ):
        yield cosigned.Cosignature(Checkpoint.parse(note), signature, size == latest and not error)
