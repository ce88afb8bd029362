import django.contrib.postgres.indexes
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("identity", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="member",
            name="email_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="member",
            name="username_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="staff",
            name="time_zone",
            field=models.TextField(default="UTC"),
        ),
        migrations.AddField(
            model_name="member",
            name="bio",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="member",
            name="bio_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="member",
            name="deleted",
            field=models.BooleanField(default=False, verbose_name="account closed"),
        ),
        migrations.AddField(
            model_name="member",
            name="display_name",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="member",
            name="display_name_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="member",
            name="hidden",
            field=models.BooleanField(default=False, verbose_name="profile hidden"),
        ),
        migrations.AddField(
            model_name="member",
            name="language",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="member",
            name="language_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="member",
            name="merged_into",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="member",
            name="url",
            field=models.TextField(null=True, verbose_name="web address"),
        ),
        migrations.AddField(
            model_name="member",
            name="url_changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddIndex(
            model_name="member",
            index=django.contrib.postgres.indexes.HashIndex(fields=["url"], name="identity_member_url"),
        ),
    ]
