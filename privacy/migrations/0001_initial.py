from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Policy",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "status",
                    models.TextField(
                        choices=[("draft", "Draft"), ("active", "Active"), ("stopped", "Stopped")], default="draft"
                    ),
                ),
                ("days", models.IntegerField()),
            ],
            options={
                "verbose_name": "retention policy",
                "verbose_name_plural": "retention policies",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Reasons",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "resource_type",
                    models.TextField(
                        choices=[
                            ("user", "Member"),
                            ("staff", "Staff member"),
                            ("thread", "Thread"),
                            ("post", "Post"),
                            ("attachment", "Attachment"),
                        ],
                        verbose_name="type",
                    ),
                ),
                ("resource_id", models.TextField(verbose_name="id")),
                ("decision", models.TextField(null=True)),
                ("extension", models.TextField(null=True)),
            ],
            options={
                "verbose_name": "reasons for deletion requests",
                "verbose_name_plural": "reasons for deletion requests",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Deletion",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "resource_type",
                    models.TextField(
                        choices=[
                            ("user", "Member"),
                            ("staff", "Staff member"),
                            ("thread", "Thread"),
                            ("post", "Post"),
                            ("attachment", "Attachment"),
                        ],
                        verbose_name="type",
                    ),
                ),
                ("resource_id", models.TextField(verbose_name="id")),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("held", "Held"),
                            ("completed", "Completed"),
                            ("rejected", "Rejected"),
                        ],
                        default="pending",
                    ),
                ),
                ("requested_by", models.TextField(null=True)),
                ("received_at", models.DateTimeField(verbose_name="received")),
                ("due_at", models.DateTimeField(verbose_name="due")),
                ("extended", models.BooleanField(default=False)),
                ("decided_by", models.TextField(null=True)),
                ("decided_at", models.DateTimeField(null=True, verbose_name="decided")),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
                ("erased", models.JSONField(default=dict, verbose_name="keys destroyed")),
                ("completion_event_id", models.TextField(null=True)),
            ],
            options={
                "verbose_name": "deletion request",
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["-created_at", "-id"], name="privacy_deletion_newest"),
                    models.Index(fields=["resource_id", "created_at"], name="privacy_deletion_resource"),
                    models.Index(fields=["status", "-created_at", "-id"], name="privacy_deletion_status"),
                    models.Index(
                        condition=models.Q(("ended_at", None)), fields=["due_at"], name="privacy_deletion_due"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Export",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "resource_type",
                    models.TextField(
                        choices=[
                            ("user", "Member"),
                            ("staff", "Staff member"),
                            ("thread", "Thread"),
                            ("post", "Post"),
                            ("attachment", "Attachment"),
                        ],
                        verbose_name="type",
                    ),
                ),
                ("resource_id", models.TextField(verbose_name="id")),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("expired", "Expired"),
                        ],
                        default="pending",
                    ),
                ),
                ("requested_by", models.TextField(null=True)),
                ("byte_size", models.BigIntegerField(null=True, verbose_name="size in bytes")),
                ("expires_at", models.DateTimeField(null=True, verbose_name="expires")),
                ("downloads", models.IntegerField(default=0)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["-created_at", "-id"], name="privacy_export_newest"),
                    models.Index(fields=["resource_id", "created_at"], name="privacy_export_resource"),
                    models.Index(fields=["status", "expires_at"], name="privacy_export_status"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "resource_type",
                    models.TextField(
                        choices=[
                            ("user", "Member"),
                            ("staff", "Staff member"),
                            ("thread", "Thread"),
                            ("post", "Post"),
                            ("attachment", "Attachment"),
                        ],
                        verbose_name="type",
                    ),
                ),
                ("resource_id", models.TextField(verbose_name="id")),
                ("reason", models.TextField(null=True)),
                ("starts_at", models.DateTimeField(verbose_name="starts")),
                ("ends_at", models.DateTimeField(null=True, verbose_name="ends")),
                ("placed_by", models.TextField(null=True)),
                ("released_at", models.DateTimeField(null=True, verbose_name="released")),
                ("released_by", models.TextField(null=True)),
                ("release_reason", models.TextField(null=True)),
                ("expiry_recorded", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name": "retention hold",
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["-created_at", "-id"], name="privacy_hold_newest"),
                    models.Index(fields=["resource_id", "created_at"], name="privacy_hold_resource"),
                    models.Index(
                        condition=models.Q(("expiry_recorded", False), ("released_at", None)),
                        fields=["ends_at"],
                        name="privacy_hold_standing",
                    ),
                ],
            },
        ),
    ]
