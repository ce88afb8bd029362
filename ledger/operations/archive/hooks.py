from ledger.integrity import verification
from ledger.operations.archive import reader, references, verifier
from ledger.store.event_store import ColdStore, cold_stores

cold_stores.add("archive", ColdStore(reader.at_positions, references.newest, references.next_positions))
verification.stages.register(verifier.check_segment, order=0)
