from django.apps import AppConfig


class ArchiveConfig(AppConfig):
    name = "ledger.archive"
    verbose_name = "Operations"

    def ready(self) -> None:
        from ledger import store, verification
        from ledger.archive import recall, references, verifying

        store.elsewhere.append(recall.at_positions)
        store.referring_elsewhere.append(references.newest)
        store.naming_elsewhere.append(references.next_positions)
        verification.STAGES.insert(0, verifying.check_segment)
