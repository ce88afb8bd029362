from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="notification",
            name="status",
            field=models.TextField(
                choices=[("unread", "Unread"), ("read", "Read"), ("withheld", "Withheld"), ("gone", "Gone")],
                default="gone",
            ),
        ),
    ]
