from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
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
    ]
