from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("attachments", "0002_virus_checked"),
    ]

    operations = [
        migrations.AddField(
            model_name="attachment",
            name="hidden",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="attachment",
            name="quarantine_action_id",
            field=models.TextField(null=True),
        ),
    ]
