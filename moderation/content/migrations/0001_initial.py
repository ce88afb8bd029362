import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Post",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("body", models.TextField(null=True)),
                ("thread_id", models.TextField(verbose_name="thread")),
                ("author_user_id", models.TextField(null=True, verbose_name="author")),
                ("deleted", models.BooleanField(default=False)),
                ("hidden", models.BooleanField(default=False)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["-created_at", "-id"], name="content_post_newest"),
                    models.Index(fields=["thread_id", "created_at"], name="content_post_thread"),
                    models.Index(fields=["author_user_id", "created_at"], name="content_post_author"),
                    models.Index(
                        condition=models.Q(("deleted", True)),
                        fields=["-created_at", "-id"],
                        name="content_post_is_deleted",
                    ),
                    models.Index(
                        condition=models.Q(("hidden", True)),
                        fields=["-created_at", "-id"],
                        name="content_post_is_hidden",
                    ),
                    models.Index(
                        condition=models.Q(("body__isnull", False), ("deleted", True)),
                        fields=["id"],
                        name="content_post_deleted",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                ("title", models.TextField(null=True)),
                ("author_user_id", models.TextField(null=True, verbose_name="author")),
                ("category_id", models.TextField(null=True, verbose_name="category")),
                ("deleted", models.BooleanField(default=False)),
                ("hidden", models.BooleanField(default=False)),
                ("locked", models.BooleanField(default=False)),
                (
                    "lock_changes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.DateTimeField(), default=list, size=None
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["-created_at", "-id"], name="content_thread_newest"),
                    models.Index(fields=["author_user_id", "created_at"], name="content_thread_author"),
                    models.Index(
                        condition=models.Q(("deleted", True)),
                        fields=["-created_at", "-id"],
                        name="content_thread_is_deleted",
                    ),
                    models.Index(
                        condition=models.Q(("hidden", True)),
                        fields=["-created_at", "-id"],
                        name="content_thread_is_hidden",
                    ),
                    models.Index(
                        condition=models.Q(("locked", True)),
                        fields=["-created_at", "-id"],
                        name="content_thread_is_locked",
                    ),
                ],
            },
        ),
    ]
