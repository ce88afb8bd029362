"""Django's handler. Whichever server loads it, the installation is made ready first, journalled erasures included."""

import os
from concurrent.futures import ThreadPoolExecutor

from django.core.wsgi import get_wsgi_application
from django.db import connection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
application = get_wsgi_application()


def _prepare() -> None:
    from ledger.integrity import installation

    try:
        installation.prepare()
    finally:
        # A server may fork after loading this.
        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]


# An ASGI server loads this inside its event loop, where Django refuses to query.
with ThreadPoolExecutor(1) as _thread:
    _thread.submit(_prepare).result()
