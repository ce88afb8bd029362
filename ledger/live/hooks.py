from ledger.live import wakeups
from ledger.log import relay

relay.on_seal.register(wakeups.announce)
