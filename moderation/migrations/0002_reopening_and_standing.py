from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("moderation", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="action",
            name="own_target",
            field=models.BooleanField(default=True, verbose_name="the member's own"),
        ),
        migrations.AddField(
            model_name="batch",
            name="user_id",
            field=models.TextField(null=True, verbose_name="member"),
        ),
        migrations.AddField(
            model_name="case",
            name="claimed_at",
            field=models.DateTimeField(null=True, verbose_name="claimed"),
        ),
        migrations.AddField(
            model_name="case",
            name="merged_into",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="suspension",
            name="batch_id",
            field=models.TextField(null=True, verbose_name="bulk action"),
        ),
    ]
