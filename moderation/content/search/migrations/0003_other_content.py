import django.contrib.postgres.indexes
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("search", "0002_index_again"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="document",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("aggregate_type__in", ["thread", "post"]), _negated=True),
                fields=["words"],
                name="search_other_words",
            ),
        ),
    ]
