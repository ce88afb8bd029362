from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("privacy", "0003_open_resource_types"),
    ]

    operations = [
        migrations.AddField(
            model_name="policy",
            name="draft_days",
            field=models.IntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="deletion",
            index=models.Index(fields=["-ended_at", "due_at", "id"], name="privacy_deletion_listed"),
        ),
    ]
