from django.db import migrations


class Migration(migrations.Migration):
    """The index is made again: words are cut differently, and a late edit no longer replaces a newer one."""

    dependencies = [("search", "0001_initial"), ("delivery", "0001_initial")]

    operations = [
        migrations.RunSQL(
            "UPDATE ledger_subscribers SET position = 0, sending_until = NULL WHERE id = 'search'",
            migrations.RunSQL.noop,
        )
    ]
