import django.contrib.postgres.indexes
import django.contrib.postgres.search
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Document",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "stream", "part", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("stream", models.BinaryField()),
                ("part", models.SmallIntegerField()),
                ("aggregate_type", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("thread_stream", models.BinaryField()),
                ("thread_version", models.IntegerField()),
                ("category_id", models.TextField(null=True)),
                ("concealed", models.BooleanField()),
                ("words", django.contrib.postgres.search.SearchVectorField()),
            ],
            options={
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(
                        condition=models.Q(("aggregate_type", "thread")), fields=["words"], name="search_thread_words"
                    ),
                    django.contrib.postgres.indexes.GinIndex(
                        condition=models.Q(("aggregate_type", "post")), fields=["words"], name="search_post_words"
                    ),
                    models.Index(fields=["aggregate_type", "created_at", "stream"], name="search_document_newest"),
                    models.Index(fields=["thread_stream", "stream"], name="search_document_thread"),
                    models.Index(fields=["category_id"], name="search_document_category"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Rebuild",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("updated_at", models.DateTimeField(verbose_name="updated")),
                (
                    "status",
                    models.TextField(choices=[("running", "Running"), ("completed", "Completed")], default="running"),
                ),
                ("entity_type", models.TextField(verbose_name="scope")),
                ("step", models.IntegerField(default=0, verbose_name="batches")),
                ("threads", models.IntegerField(default=0)),
                ("posts", models.IntegerField(default=0)),
            ],
            options={
                "verbose_name": "search rebuild",
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [models.Index(fields=["-created_at", "-id"], name="search_rebuild_newest")],
            },
        ),
    ]
