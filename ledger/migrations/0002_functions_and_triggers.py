from importlib.resources import files

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("ledger", "0001_initial")]
    # In a list, the script runs whole instead of being split at semicolons.
    operations = [migrations.RunSQL([files("ledger").joinpath("sql/schema_v1.sql").read_text(encoding="utf-8")])]
