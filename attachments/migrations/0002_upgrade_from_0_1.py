from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("attachments", "0001_initial")]

    operations = [
        migrations.AddField(
            "attachment", "virus_checked", models.BooleanField(default=False, verbose_name="antivirus read all of it")
        ),
        migrations.AddField("attachment", "hidden", models.BooleanField(default=False)),
        migrations.AddField("attachment", "quarantine_action_id", models.TextField(null=True)),
        migrations.AddField("attachment", "item_id", models.TextField(null=True, verbose_name="item")),
        migrations.AddIndex(
            "attachment",
            models.Index(condition=models.Q(item_id__isnull=False), fields=["item_id", "-id"], name="attachments_item"),
        ),
    ]
