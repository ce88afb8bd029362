from collections.abc import Collection

from ledger.access import Principal
from ledger.admin import links, names
from moderation import reasons
from moderation.automation import events, findings, permissions
from moderation.automation.models import Automation
from moderation.models.cases import AUTOMATION_PREFIX, is_automation

links.actors.add(AUTOMATION_PREFIX, events.AUTOMATION)
reasons.translators.register(findings.translated)


@names.sources.register
def automations_names(actor_ids: Collection[str], reader: Principal) -> dict[str, str]:
    found = {each: "An automation" for each in actor_ids if is_automation(each)}
    if found and reader.has_perm(permissions.READ):
        rows = Automation.objects.filter(id__in=[each.removeprefix(AUTOMATION_PREFIX) for each in found])
        found |= {one.actor_id: f"The automation “{one.name}”" for one in rows.only("name")}
    return found
