import json
import os
from http.client import HTTPConnection, HTTPException
from threading import Event
from typing import Any

from django.core.management.base import CommandParser
from django.db import connection

from config.interrupts import Interrupts
from config.management.commands.web import listen
from config.supervisor import Child, stop_all
from ledger import access
from ledger.cli.base import LedgerCommand
from ledger.identity import services
from ledger.integrity import installation
from ledger.runtime import conf, durable
from ledger.site import demo

HOST = "127.0.0.1"


class Command(LedgerCommand):
    help = "Start everything: database, web server, relay, Celery worker and beat."
    # Not before the port is known to be free.
    needs_installation = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--demo", action="store_true", help="a generated community, in a data folder of its own")

    def handle(self, *, port: int, **options: Any) -> None:
        interrupts = Interrupts()
        stop = interrupts.stop
        with listen(HOST, port) as listener:
            port = listener.getsockname()[1]
            try:
                self._prepare(interrupts, is_demo=options["demo"])
            except KeyboardInterrupt:
                self._say("Stopped before it was ready. The next start does the rest.")
            connection.close()
            if stop.is_set():
                return
            os.environ.setdefault("MODLEDGER_LOCAL_URL", f"http://{HOST}:{port}")
            children = [Child("web", "--fd", str(listener.fileno()), pass_fds=[listener.fileno()])]
            try:
                children += [Child("relay"), Child("worker"), Child("beat")]
                self._supervise(children, port, stop)
            finally:
                stop_all(children)

    def _prepare(self, interrupts: Interrupts, *, is_demo: bool) -> None:
        # Uninterrupted, because an embedded server that is half started could not be stopped.
        connection.ensure_connection()
        with interrupts.at_once():
            installation.prepare()
        self._say(f"Data folder: {conf.home()}")
        if is_demo:
            self._prepare_demo(interrupts)
        elif owner := services.create_first_owner():
            self._say(f"Login:       {owner[0]}\nPassword:    {owner[1]}   (shown only this once)")

    def _prepare_demo(self, interrupts: Interrupts) -> None:
        demo.claim_installation()
        # The demo guards nothing real, so its login is kept, to be shown at each start.
        path = conf.private_folder("demo") / "login.json"
        if owner := services.create_first_owner():
            _, token = services.create_token(name="demo", role=access.PLATFORM)
            durable.write(path, json.dumps([*owner, token]))
        with interrupts.at_once():
            demo.load()
        self._say("The demo community is generated: nobody in it is real.")
        if path.exists():
            self._say("Login:       {}\nPassword:    {}\nAPI token:   {}".format(*json.loads(path.read_text())))

    def _supervise(self, children: list[Child], port: int, stop: Event) -> None:
        ready = False
        while not stop.wait(0.5 if ready else 0.1):
            if not ready and (ready := _answers(port)):
                self._say(f"ModLedger is ready at http://{HOST}:{port}/admin/   (Ctrl-C stops it)")
            for child in children:
                child.revive()

    def _say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


def _answers(port: int) -> bool:
    client = HTTPConnection(HOST, port, timeout=1)
    try:
        client.request("GET", "/healthz")
        return client.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        client.close()
