import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.functions.text
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Staff",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("username", models.TextField(db_index=True, max_length=150, null=True)),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                ("totp_enabled", models.BooleanField(default=False, verbose_name="two-step login")),
            ],
            options={
                "verbose_name": "staff account",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="DailySalt",
            fields=[
                ("day", models.DateField(primary_key=True, serialize=False)),
                ("salt", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="RateWindow",
            fields=[
                ("key", models.BinaryField(primary_key=True, serialize=False)),
                ("scope", models.TextField()),
                ("hits", models.IntegerField()),
                ("ends_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Role",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("description", models.TextField(null=True)),
                (
                    "permissions",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
                ),
                ("retired", models.BooleanField(default=False)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="RoleBinding",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("staff_id", models.TextField(db_index=True, verbose_name="staff account")),
                ("role", models.TextField()),
                ("active", models.BooleanField(default=True)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="StaffSecret",
            fields=[
                ("staff_id", models.TextField(primary_key=True, serialize=False)),
                ("password", models.TextField(default="!")),
                ("last_login", models.DateTimeField(null=True)),
                ("totp_key", models.TextField(null=True)),
                ("totp_step", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("name", models.TextField()),
                ("role", models.TextField()),
                ("expires_at", models.DateTimeField(null=True, verbose_name="expires")),
                ("revoked", models.BooleanField(default=False)),
                ("issued_by", models.TextField(null=True)),
            ],
            options={
                "verbose_name": "API token",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="TokenSecret",
            fields=[
                ("digest", models.BinaryField(primary_key=True, serialize=False)),
                ("token_id", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("username", models.TextField(null=True)),
                ("email", models.TextField(null=True)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["-created_at", "-id"], name="identity_member_newest"),
                    django.contrib.postgres.indexes.HashIndex(
                        django.db.models.functions.text.Upper("username"), name="identity_member_name"
                    ),
                ],
            },
        ),
    ]
