from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("attachments", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="attachment",
            name="virus_checked",
            field=models.BooleanField(default=False, verbose_name="antivirus read all of it"),
        ),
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
        migrations.AddField(
            model_name="attachment",
            name="item_id",
            field=models.TextField(null=True, verbose_name="item"),
        ),
        migrations.AddIndex(
            model_name="attachment",
            index=models.Index(
                condition=models.Q(item_id__isnull=False), fields=["item_id", "-id"], name="attachments_item"
            ),
        ),
    ]
