from django.db import migrations, models

import privacy.scope.resources


class Migration(migrations.Migration):
    dependencies = [
        ("privacy", "0002_confirmed_holds"),
    ]

    operations = [
        migrations.AlterField(
            model_name="deletion",
            name="resource_type",
            field=models.TextField(choices=privacy.scope.resources.labels, verbose_name="type"),
        ),
        migrations.AlterField(
            model_name="export",
            name="resource_type",
            field=models.TextField(choices=privacy.scope.resources.labels, verbose_name="type"),
        ),
        migrations.AlterField(
            model_name="hold",
            name="resource_type",
            field=models.TextField(choices=privacy.scope.resources.labels, verbose_name="type"),
        ),
        migrations.AlterField(
            model_name="reasons",
            name="resource_type",
            field=models.TextField(choices=privacy.scope.resources.labels, verbose_name="type"),
        ),
    ]
