"""A real SMTP server on loopback."""

import re
from contextlib import contextmanager
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from config import mail
from tests.support.processes import free_port

SENDER = "Moderators <mods@forum.example>"


class Mailbox:
    def __init__(self, port):
        self.environment = {"EMAIL_URL": f"smtp://127.0.0.1:{port}", "MODLEDGER_EMAIL_FROM": SENDER}
        self.received = []
        # By address: the server's reply in place of 250.
        self.refusals = {}

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = message_from_bytes(envelope.content, policy=policy.default)
        self.received += [(address, message) for address in envelope.rcpt_tos]
        return "250 OK"

    def to(self, address):
        return [message for recipient, message in self.received if recipient == address]

    def subjects(self, address):
        return [message["Subject"].strip() for message in self.to(address)]


def links_in(message):
    return re.findall(r"https?://\S+", message.get_content())


@contextmanager
def serving():
    box = Mailbox(port := free_port())
    server = Controller(box, hostname="127.0.0.1", port=port, server_hostname="localhost", ready_timeout=30)
    server.start()
    try:
        yield box
    finally:
        server.stop()


@pytest.fixture
def mailbox(settings):
    """The test's own process mails to it too."""
    with serving() as box:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        for name, value in mail.configured(*box.environment.values()).items():
            setattr(settings, name, value)
        yield box
