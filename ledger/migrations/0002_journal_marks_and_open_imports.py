from django.db import migrations, models


class Migration(migrations.Migration):
    """The tables stay as the two apps made them."""

    dependencies = [
        ("ledger", "0001_initial"),
        ("backup", "0002_model_moves_to_ledger"),
        ("bundles", "0002_model_moves_to_ledger"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="JournalMark",
                    fields=[
                        ("journal", models.BinaryField(primary_key=True, serialize=False)),
                        ("offset", models.BigIntegerField()),
                        ("tail", models.BinaryField()),
                    ],
                    options={
                        "db_table": "ledger_journal_marks",
                    },
                ),
                migrations.CreateModel(
                    name="OpenImport",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("source", models.TextField()),
                        ("last_batch_at", models.DateTimeField()),
                    ],
                    options={
                        "db_table": "ledger_open_imports",
                    },
                ),
            ]
        )
    ]
