from typing import Any

from django.db import migrations


def reword(apps: Any, schema_editor: Any) -> None:
    """0.1.0 said in a removal's result that a hold kept the file. Operators read those."""
    removals = apps.get_model("jobs", "Job").objects.filter(kind="attachment_removal")
    said = ["removed", "kept until a retention hold ends"]
    removals.filter(result__bytes__in=said).update(result={"bytes": "removed now, or as soon as nothing needs them"})


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0002_upgrade_from_0_1"),
        ("privacy", "0004_drafted_changes"),
    ]

    operations = [migrations.RunPython(reword, migrations.RunPython.noop)]
