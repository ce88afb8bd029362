from ledger import installation, retention
from ledger.backup import journal
from ledger.log import relay

retention.erasure_steps.append(journal.note_keys)
retention.member_steps.append(journal.note_member)
relay.on_seal.append(journal.note_sealed)
installation.before_serving.append(journal.apply)
