from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("attachments", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="attachment",
            name="virus_checked",
            field=models.BooleanField(default=False, verbose_name="antivirus read all of it"),
        ),
    ]
