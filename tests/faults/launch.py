"""`manage.py` as a fault run starts it. It says when the command is under way, and applies any sabotage."""

import os

import django

STARTED = "Started."

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()

    from config import cli
    from ledger.integrity import installation

    if names := os.environ["FAULTS_SABOTAGE"].split():
        from tests.faults import sabotage

        sabotage.apply(names)
    installation.before_serving.append(lambda: print(STARTED, flush=True))
    cli.main()
