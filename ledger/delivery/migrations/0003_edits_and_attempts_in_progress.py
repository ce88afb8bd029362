from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("delivery", "0002_personal_fields_and_retired_secrets"),
    ]

    operations = [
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
