from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from ledger import access
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run, named
from ledger.admin.navigation import Entry
from ledger.jobs import services
from ledger.jobs.models import Job
from ledger.keys import keyring
from ledger.models import Installation
from ledger.operations.keys import rotation
from ledger.operations.keys.events import ROTATE

SAVE_AGAIN = "Afterwards, save a new keys file on the server with “modledger keys export FILE”."


def _rotate_master(request: HttpRequest) -> Job:
    rotation.check_master_can_rotate()
    return services.start("rotate_master_key")


COMMANDS = (
    Command(
        "signing",
        "Rotate the signing key",
        ROTATE,
        lambda request: rotation.rotate_signing_key(),
        explanation="Whoever checks the log will need the new verifier key. Earlier checkpoints and receipts still "
        f"verify with the retired one. Witnesses go on cosigning, but give them the new key too. {SAVE_AGAIN}",
        done="The new key signs from now on.",
    ),
    Command(
        "master",
        "Rotate the master key",
        ROTATE,
        _rotate_master,
        explanation=f"Makes a new master key, and rewraps every data key with it while the ledger runs. {SAVE_AGAIN}",
        done="The rotation has started.",
    ),
)


@pages.page("keys/", name="keys", permission=access.READ_OPERATIONS, sidebar=Entry("Operations", "Keys", "key", 80))
def overview(request: HttpRequest) -> HttpResponse:
    master_id = Installation.objects.get().master_id
    verifier, *retired = keyring.verifiers()
    return pages.render(
        request,
        "keys/overview.html",
        "Keys",
        verifier=verifier,
        retired=retired,
        master_id=master_id,
        other_masters=[other for other in keyring.master_keys() if other != master_id],
        job=Job.objects.filter(kind="rotate_master_key").order_by("-id").first(),
        may_rotate=request.user.has_perm(ROTATE),
    )


@pages.page("keys/rotate/<slug:key>/", name="keys_rotate", permission=ROTATE)
def rotate(request: HttpRequest, key: str) -> HttpResponse:
    return ask_and_run(request, named(COMMANDS, key), back=reverse("admin:keys"))
