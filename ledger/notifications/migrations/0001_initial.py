from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "status",
                    models.TextField(
                        choices=[("unread", "Unread"), ("read", "Read"), ("gone", "Gone")], default="gone"
                    ),
                ),
                ("recipient_id", models.TextField(null=True, verbose_name="recipient")),
                ("kind", models.TextField(null=True)),
                ("target_type", models.TextField(null=True)),
                ("target_id", models.TextField(null=True, verbose_name="target")),
                ("parent_id", models.TextField(null=True, verbose_name="part of")),
                ("actor_id", models.TextField(null=True, verbose_name="from")),
                ("read_at", models.DateTimeField(null=True)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["recipient_id", "-created_at", "-id"], name="notification_recipient"),
                    models.Index(
                        condition=models.Q(("status", "unread")),
                        fields=["recipient_id", "-created_at", "-id"],
                        name="notification_unread",
                    ),
                ],
            },
        ),
    ]
