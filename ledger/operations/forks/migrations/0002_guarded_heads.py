from importlib.resources import files

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("forks", "0001_initial"), ("ledger", "0003_partitions")]

    operations = [
        migrations.RunSQL([files("ledger.operations.forks").joinpath("sql/schema_v2.sql").read_text(encoding="utf-8")])
    ]
