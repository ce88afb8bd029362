from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("delivery", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="subscriber",
            name="personal",
            field=models.BooleanField(db_default=True),
        ),
        migrations.AddField(
            model_name="subscriber",
            name="retired_secrets",
            field=models.JSONField(db_default={}),
        ),
        migrations.AddField(
            model_name="delivery",
            name="attempt_lease",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="subscriber",
            name="revision",
            field=models.IntegerField(db_default=0),
        ),
    ]
