from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("content", "0001_initial"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="post",
            name="content_post_deleted",
        ),
        migrations.AddField(
            model_name="post",
            name="body_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="post",
            name="deleted_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="post",
            name="has_text",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="thread",
            name="category_id_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="deleted_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="title_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddIndex(
            model_name="post",
            index=models.Index(
                condition=models.Q(("deleted", True), ("has_text", True)), fields=["id"], name="content_post_deleted"
            ),
        ),
    ]
