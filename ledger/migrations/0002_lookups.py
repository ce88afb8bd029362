from importlib.resources import files

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ledger", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="LookupEntry",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "key", "stream", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("key", models.BinaryField()),
                ("stream", models.BinaryField()),
            ],
            options={"db_table": "ledger_lookups"},
        ),
        migrations.RunSQL([files("ledger").joinpath("sql/schema_v2.sql").read_text(encoding="utf-8")]),
    ]
