from django.db import migrations, models


class Migration(migrations.Migration):
    """Each command of 0.1.0 first reads this column. So none starts on tables whose rules it does not know."""

    dependencies = [("ledger", "0004_thinned_checkpoints")]

    operations = [migrations.AlterField("installation", "verifier_key", models.TextField(db_column="log_key"))]
