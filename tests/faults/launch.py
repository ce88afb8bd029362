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
    prepare = installation.prepare

    def prepare_and_say_so():
        prepare()
        print(STARTED, flush=True)

    installation.prepare = prepare_and_say_so
    cli.main()
