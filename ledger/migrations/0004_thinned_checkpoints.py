from importlib.resources import files

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("ledger", "0003_partitions")]

    operations = [migrations.RunSQL([files("ledger").joinpath("sql/checkpoints_v1.sql").read_text(encoding="utf-8")])]
