import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.background import wait_for

ROOT = Path(__file__).resolve().parents[2]
MANAGE = [sys.executable, str(ROOT / "manage.py")]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run(*arguments, stdin=None, **environment):
    """Run a command to its end, as a user would."""
    command = [*MANAGE, *map(str, arguments)]
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=_as_users_have_it() | environment, timeout=180
    )


def is_healthy(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/healthz", trust_env=False).status_code == 200
    return False


class Processes:
    def __init__(self, folder, echo=True):
        self._folder, self._echo = folder, echo
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self._started:
            process.terminate()
        for process in self._started:
            with suppress(subprocess.TimeoutExpired):
                process.wait(15 if "up" in process.args else 2)
            process.kill()
            process.wait()
            if self._echo:
                print(process.log.read_text())

    def start(self, *arguments, command=MANAGE, **environment):
        """Start a command. Its output is in the file `.log`."""
        log = self._folder / f"{len(self._started)}-{arguments[0]}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*command, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=_as_users_have_it() | environment,
                cwd=self._folder,
            )
        process.log = log
        self._started.append(process)
        return process

    def serve(self, *arguments, **options):
        """Start `web`, or `up` with any flags, and wait until it answers at `.url`."""
        port = free_port()
        process = self.start(*(arguments or ["web"]), "--port", port, **options)
        process.url = f"http://127.0.0.1:{port}"
        wait_for(lambda: process.poll() is not None or is_healthy(process.url), 90)
        assert process.poll() is None, process.log.read_text()
        return process


def _as_users_have_it():
    # Without its bytecode, each process takes a fifth longer to start.
    ours = ("DJANGO_ALLOW_ASYNC_UNSAFE", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if name not in ours}
