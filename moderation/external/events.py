"""For each event that hides, restores, locks or unlocks content, a twin that says it happened elsewhere.

A platform enforces `post.hidden`, and has no cause to act on `moderation.post.hidden_elsewhere`. Each twin is a
subclass, so any content's `apply` takes it as it takes the original.
"""

from ledger import registry
from ledger.payloads import Moderated


def _twin(payload: type[Moderated]) -> type[Moderated]:
    kind = registry.by_payload[payload]
    about = {
        "__doc__": f"As `{kind.name}`, but decided elsewhere. There is nothing to enforce.",
        "__module__": __name__,
    }
    says = f"recorded that somebody elsewhere {kind.says}"
    name = f"moderation.{kind.name.removeprefix('moderation.')}_elsewhere"
    register = registry.event(name, on=kind.aggregate_type, says=says)
    return register(type(f"{payload.__name__}Elsewhere", (payload,), about))


ELSEWHERE = {
    payload: _twin(payload)
    for content in registry.contents().values()
    for payloads in content.flags.values()
    for payload in payloads
}
