from django.contrib.postgres.indexes import HashIndex
from django.db import migrations, models
from django.db.models.functions import Upper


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
            ],
            options={
                "verbose_name": "staff account",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="RateWindow",
            fields=[
                ("key", models.BinaryField(primary_key=True, serialize=False)),
                ("hits", models.IntegerField()),
                ("ends_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="RoleBinding",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("staff_id", models.TextField(db_index=True)),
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
                ("password", models.TextField()),
                ("last_login", models.DateTimeField(null=True)),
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
                ("expires_at", models.DateTimeField(null=True)),
                ("revoked", models.BooleanField(default=False)),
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
                    HashIndex(Upper("username"), name="identity_member_name"),
                ],
            },
        ),
    ]
