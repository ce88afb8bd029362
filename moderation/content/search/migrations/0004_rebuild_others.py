from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("search", "0003_other_content"),
    ]

    operations = [
        migrations.AddField(
            model_name="rebuild",
            name="others",
            field=models.IntegerField(default=0, verbose_name="other content"),
        ),
    ]
