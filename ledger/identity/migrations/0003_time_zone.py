from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("identity", "0002_effective_times"),
    ]

    operations = [
        migrations.AddField(
            model_name="staff",
            name="time_zone",
            field=models.TextField(default="UTC"),
        ),
    ]
