from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "action",
                    models.TextField(
                        choices=[
                            ("hide", "Hide"),
                            ("restore", "Restore"),
                            ("lock", "Lock"),
                            ("unlock", "Unlock"),
                            ("warn", "Warn"),
                        ]
                    ),
                ),
                ("status", models.TextField(choices=[("active", "Active"), ("reversed", "Reversed")])),
                ("target_type", models.TextField()),
                ("applied", models.IntegerField()),
                ("skipped", models.JSONField()),
                ("decided_by", models.TextField(null=True)),
            ],
            options={
                "verbose_name": "bulk action",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Reporter",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("muted", models.BooleanField(default=False)),
                ("reason", models.TextField(null=True)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("title", models.TextField(null=True)),
                ("text", models.TextField(null=True)),
                ("ground", models.TextField(choices=[("terms", "The community's terms"), ("law", "The law")])),
                ("reference", models.TextField(null=True)),
                ("retired", models.BooleanField(default=False)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("user_id", models.TextField(null=True, verbose_name="member")),
                ("reason", models.TextField(null=True)),
                ("rule", models.TextField()),
                ("rule_version", models.IntegerField()),
                ("automated", models.BooleanField(default=False)),
                ("case_id", models.TextField(null=True, verbose_name="case")),
                ("decided_by", models.TextField(null=True)),
                (
                    "action",
                    models.TextField(
                        choices=[
                            ("hide", "Hide"),
                            ("restore", "Restore"),
                            ("lock", "Lock"),
                            ("unlock", "Unlock"),
                            ("warn", "Warn"),
                        ]
                    ),
                ),
                ("status", models.TextField(choices=[("active", "Active"), ("reversed", "Reversed")])),
                ("target_type", models.TextField()),
                ("target_id", models.TextField(verbose_name="target")),
                ("target_version", models.IntegerField()),
                ("batch_id", models.TextField(null=True, verbose_name="bulk action")),
                ("reversed_at", models.DateTimeField(null=True, verbose_name="reversed")),
                ("reversal_reason", models.TextField(null=True)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["target_id", "id"], name="action_target"),
                    models.Index(fields=["user_id", "id"], name="action_member"),
                    models.Index(
                        condition=models.Q(("case_id__isnull", False)), fields=["case_id"], name="action_case"
                    ),
                    models.Index(
                        condition=models.Q(("batch_id__isnull", False)), fields=["batch_id"], name="action_batch"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Appeal",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "status",
                    models.TextField(
                        choices=[("pending", "Pending"), ("upheld", "Upheld"), ("overturned", "Overturned")]
                    ),
                ),
                ("decision_type", models.TextField()),
                ("decision_id", models.TextField(verbose_name="decision")),
                ("appellant_id", models.TextField(verbose_name="appellant")),
                ("statement", models.TextField(null=True)),
                ("reason", models.TextField(null=True)),
                ("decided_by", models.TextField(null=True)),
                ("decided_at", models.DateTimeField(null=True, verbose_name="decided")),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["status", "id"], name="appeal_status"),
                    models.Index(fields=["decision_id"], name="appeal_decision"),
                    models.Index(fields=["appellant_id", "id"], name="appeal_appellant"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Case",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "status",
                    models.TextField(choices=[("open", "Open"), ("assigned", "Assigned"), ("resolved", "Resolved")]),
                ),
                ("target_type", models.TextField()),
                ("target_id", models.TextField(verbose_name="target")),
                ("target_version", models.IntegerField(verbose_name="version reported")),
                ("user_id", models.TextField(null=True, verbose_name="member")),
                ("report_count", models.IntegerField(default=0, verbose_name="reports")),
                ("queued_at", models.DateTimeField(verbose_name="ranks as if opened")),
                ("assigned_moderator_user_id", models.TextField(null=True, verbose_name="assignee")),
                ("escalated", models.BooleanField(default=False)),
                ("resolution", models.TextField(null=True)),
                ("resolved_at", models.DateTimeField(null=True, verbose_name="resolved")),
                ("decided_by", models.TextField(null=True)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(
                        condition=models.Q(("resolved_at", None)), fields=["queued_at", "id"], name="case_queue"
                    ),
                    models.Index(
                        condition=models.Q(("resolved_at", None)),
                        fields=["assigned_moderator_user_id", "queued_at", "id"],
                        name="case_assignee",
                    ),
                    models.Index(
                        condition=models.Q(("resolved_at", None), ("escalated", True)),
                        fields=["queued_at", "id"],
                        name="case_escalated",
                    ),
                    models.Index(
                        condition=models.Q(("resolved_at__isnull", False)),
                        fields=["resolved_at", "id"],
                        name="case_decided",
                    ),
                    models.Index(fields=["target_id", "id"], name="case_target"),
                    models.Index(fields=["user_id", "id"], name="case_member"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("case_id", models.TextField(verbose_name="case")),
                ("user_id", models.TextField(null=True, verbose_name="about")),
                ("written_by", models.TextField(null=True)),
                ("text", models.TextField(null=True)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [models.Index(fields=["case_id", "id"], name="note_case")],
            },
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("open", "Open"),
                            ("assigned", "Assigned"),
                            ("resolved", "Resolved"),
                            ("muted", "Muted"),
                        ]
                    ),
                ),
                ("target_type", models.TextField()),
                ("target_id", models.TextField(verbose_name="target")),
                ("target_version", models.IntegerField()),
                ("reporter_id", models.TextField(verbose_name="reporter")),
                ("reason", models.TextField(null=True)),
                ("details", models.TextField(null=True)),
                ("case_id", models.TextField(null=True, verbose_name="case")),
                ("assigned_moderator_user_id", models.TextField(null=True, verbose_name="assignee")),
                ("resolution", models.TextField(null=True)),
                ("resolved_at", models.DateTimeField(null=True, verbose_name="resolved")),
                ("decided_by", models.TextField(null=True)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["case_id", "id"], name="report_case"),
                    models.Index(fields=["reporter_id", "id"], name="report_reporter"),
                    models.Index(fields=["target_id", "id"], name="report_target"),
                    models.Index(fields=["status", "id"], name="report_status"),
                    models.Index(
                        condition=models.Q(("reason__isnull", False), ("status__in", ["resolved", "muted"])),
                        fields=["id"],
                        name="report_spent",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Suspension",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("reason", models.TextField(null=True)),
                ("rule", models.TextField()),
                ("rule_version", models.IntegerField()),
                ("automated", models.BooleanField(default=False)),
                ("case_id", models.TextField(null=True, verbose_name="case")),
                ("decided_by", models.TextField(null=True)),
                ("user_id", models.TextField(verbose_name="member")),
                ("valid_from", models.DateTimeField()),
                ("valid_to", models.DateTimeField(null=True)),
                ("expiry_recorded", models.BooleanField(default=False)),
                ("revoked_at", models.DateTimeField(null=True, verbose_name="revoked")),
                ("revocation_reason", models.TextField(null=True)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["user_id", "id"], name="suspension_member"),
                    models.Index(
                        condition=models.Q(("expiry_recorded", False), ("revoked_at", None)),
                        fields=["valid_to"],
                        name="suspension_running",
                    ),
                    models.Index(
                        condition=models.Q(("case_id__isnull", False)), fields=["case_id"], name="suspension_case"
                    ),
                ],
            },
        ),
    ]
