from importlib.resources import files

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [("ledger", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Segment",
            fields=[
                ("first_position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("last_position", models.BigIntegerField(unique=True)),
                ("name", models.TextField()),
                ("file_bytes", models.BigIntegerField()),
                ("total_bytes", models.BigIntegerField()),
                ("sha256", models.BinaryField()),
                ("group_starts", models.BinaryField()),
                ("last_recorded_at", models.DateTimeField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "db_table": "ledger_segments",
                "ordering": ["first_position"],
            },
        ),
        migrations.RunSQL(
            [files("ledger.operations.archive").joinpath("sql/schema_v1.sql").read_text(encoding="utf-8")]
        ),
    ]
