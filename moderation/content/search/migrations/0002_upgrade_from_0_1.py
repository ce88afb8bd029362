from django.contrib.postgres.indexes import GinIndex
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("search", "0001_initial"), ("delivery", "0001_initial")]

    operations = [
        migrations.AddIndex(
            model_name="document",
            index=GinIndex(
                condition=~models.Q(aggregate_type__in=["thread", "post"]), fields=["words"], name="search_other_words"
            ),
        ),
        migrations.AddField(
            model_name="rebuild",
            name="others",
            field=models.IntegerField(default=0, verbose_name="other content"),
        ),
        # The index is made again: words are cut differently, and a late edit no longer replaces a newer one.
        migrations.RunSQL(
            "UPDATE ledger_subscribers SET position = 0, sending_until = NULL WHERE id = 'search'",
            migrations.RunSQL.noop,
        ),
    ]
