from typing import Any

from django.db import migrations, models

from privacy.scope.resources import labels


def reword(apps: Any, schema_editor: Any) -> None:
    """0.1.0 said in a removal's result that a hold kept the file. Operators read those."""
    removals = apps.get_model("jobs", "Job").objects.filter(kind="attachment_removal")
    said = ["removed", "kept until a retention hold ends"]
    removals.filter(result__bytes__in=said).update(result={"bytes": "removed now, or as soon as nothing needs them"})


class Migration(migrations.Migration):
    dependencies = [("privacy", "0001_initial"), ("jobs", "0002_upgrade_from_0_1")]

    operations = [
        migrations.AddField(
            model_name="reasons",
            name="confirmed_holds",
            field=models.JSONField(default=list),
        ),
        *(
            migrations.AlterField(
                model_name=model,
                name="resource_type",
                field=models.TextField(choices=labels, verbose_name="type"),
            )
            for model in ("deletion", "export", "hold", "reasons")
        ),
        migrations.AddField(
            model_name="policy",
            name="draft_days",
            field=models.IntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="deletion",
            index=models.Index(fields=["-ended_at", "due_at", "id"], name="privacy_deletion_listed"),
        ),
        migrations.RunPython(reword, migrations.RunPython.noop),
    ]
