from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("file_name", models.TextField(null=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("available", "Available"),
                            ("quarantined", "Quarantined"),
                            ("deleted", "Deleted"),
                        ],
                        default="pending",
                    ),
                ),
                ("reason", models.TextField(null=True)),
                ("owner_user_id", models.TextField(verbose_name="owner")),
                ("post_id", models.TextField(null=True, verbose_name="post")),
                ("thread_id", models.TextField(null=True, verbose_name="thread")),
                ("media_type", models.TextField()),
                ("byte_size", models.BigIntegerField(verbose_name="size in bytes")),
                ("sha256", models.TextField(null=True, verbose_name="SHA-256")),
                ("scan_status", models.TextField(default="unscanned")),
                ("finding", models.TextField(null=True, verbose_name="scan's finding")),
                ("engines", models.JSONField(default=list, verbose_name="scan's engines")),
                ("quarantined_at", models.DateTimeField(null=True, verbose_name="quarantined")),
                ("deleted", models.BooleanField(default=False)),
                ("object_key", models.TextField()),
                ("stored", models.BooleanField(default=True, verbose_name="bytes stored")),
                ("has_thumbnail", models.BooleanField(default=False)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["status", "-id"], name="attachments_status"),
                    models.Index(fields=["owner_user_id", "-id"], name="attachments_owner"),
                    models.Index(fields=["post_id", "-id"], name="attachments_post"),
                    models.Index(fields=["sha256", "id"], name="attachments_hash"),
                    models.Index(
                        condition=models.Q(("status", "deleted"), ("stored", True)),
                        fields=["id"],
                        name="attachments_awaiting_removal",
                    ),
                    models.Index(
                        condition=models.Q(("quarantined_at__isnull", False), ("sha256__isnull", False)),
                        fields=["id", "quarantined_at"],
                        name="attachments_once_quarantined",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="BlockedHash",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("blocked", models.BooleanField(default=False)),
                ("attachment_id", models.TextField(verbose_name="blocked from")),
            ],
            options={
                "verbose_name_plural": "blocked hashes",
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [models.Index(fields=["-created_at", "-id"], name="attachments_blocked_newest")],
            },
        ),
    ]
