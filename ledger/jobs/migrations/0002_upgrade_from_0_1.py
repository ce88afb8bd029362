from typing import Any

from django.db import migrations


def leave_jobs(apps: Any, schema_editor: Any) -> None:
    """State follows effective times from now on, a deactivation revokes tokens, and erased text stays erased."""
    if apps.get_model("ledger", "ChainHead").objects.exists():
        for kind in ("revoke_former_staffs_tokens", "replay", "erase_returned_text"):
            apps.get_model("jobs", "Job").objects.create(kind=kind, context={"recorded_by": "system:upgrade"})


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial"), ("ledger", "0001_initial")]

    operations = [migrations.RunPython(leave_jobs, migrations.RunPython.noop)]
