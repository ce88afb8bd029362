from ledger.delivery.handlers import subscriber
from ledger.proofs import commitments
from ledger.reading import Event
from privacy.deletions import certificates


@subscriber("erasure_proofs", event_types=["privacy.erasure_completed"])
def commit_to_the_certificate(event: Event) -> None:
    commitments.commit([certificates.provable(event.stored.aggregate_id)])
