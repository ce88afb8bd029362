"""Short ways through the privacy workflows, in the test's own process."""

import json
from io import BytesIO
from zipfile import ZipFile

from ledger.runtime import context
from privacy.deletions import resumption
from privacy.models import Deletion, Export
from privacy.services import deletions, exports, holds
from tests.support.background import run_jobs

OFFICER = "staff:officer"


def requested(resource_type="user", resource_id="u1", **more):
    return deletions.request_deletion(resource_type=resource_type, resource_id=resource_id, **more)


def approved(resource_type="user", resource_id="u1", reason=None, **more):
    deletion = requested(resource_type, resource_id)
    with context.acting(actor_id=OFFICER):
        return deletions.approve(request_id=deletion.id, reason=reason, **more)


def erased(resource_type="user", resource_id="u1", reason=None, **more):
    """Request, approve, and run the jobs as far as they get."""
    return settled(approved(resource_type, resource_id, reason, **more))


def settled(deletion):
    resumption.resume_deletions()
    run_jobs()
    return Deletion.objects.get(id=deletion.id)


def hold(resource_type="user", resource_id="u1", reason="A court asked", **times):
    return holds.place_hold(resource_type=resource_type, resource_id=resource_id, reason=reason, **times)


def release(placed, reason="The case is closed"):
    return holds.release(hold_id=placed.id, reason=reason)


def exported(member_id="u1"):
    export = exports.request_export(user_id=member_id)
    run_jobs()
    return Export.objects.get(id=export.id)


def contents(export):
    """An export's files by path, with JSON decoded."""
    with exports.download(request_id=export.id) as file, ZipFile(BytesIO(file.read())) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return {name: json.loads(data) if name.endswith(".json") else data for name, data in files.items()}
