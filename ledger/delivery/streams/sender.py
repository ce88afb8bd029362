"""Events to a broker, many at a time. Each counts as sent once the broker has acknowledged it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from ssl import SSLCertVerificationError, SSLError
from time import monotonic
from typing import ClassVar

from ledger.delivery.http.client import BeforeWait
from ledger.delivery.messages import Messages
from ledger.delivery.models import Subscriber
from ledger.delivery.retries import Refused, Unacknowledged
from ledger.delivery.streams import session
from ledger.delivery.streams.brokers import Broker
from ledger.delivery.streams.publisher import Answers, Message
from ledger.errors import Invalid
from ledger.formats.envelope import StoredEvent
from ledger.runtime.conf import options

_HUNG_UP = (ConnectionResetError, BrokenPipeError, SSLError)


class Stream:
    transactional: ClassVar[bool] = False
    pipelined: ClassVar[bool] = True
    batch = True

    def __init__(self, subscriber_id: str, before_wait: BeforeWait = lambda: None, *, keeps_open: bool = False) -> None:
        """With `keeps_open`, the connection is left for the next turn, and for `session.close_idle`."""
        self._subscriber_id, self._before_wait, self._keeps_open = subscriber_id, before_wait, keeps_open
        self._session: session.Session | None = None
        self._page: Sequence[StoredEvent] = ()

    def expect(self, page: Sequence[StoredEvent]) -> None:
        self._page = page

    def send(self, stored: Sequence[StoredEvent]) -> None:
        """No two of them may be of one aggregate, since any one can fail while a later one is stored."""
        answers: Answers = {}
        unanswered = Refused("It did not acknowledge the message.")
        try:
            self._exchange(stored, answers)
        except (Refused, OSError) as error:
            unanswered = session.as_refusal(error)
        outcomes = (answers.get(event.event_id, unanswered) for event in stored)
        if reasons := {index: refusal for index, refusal in enumerate(outcomes) if refusal}:
            self._disconnect()
            raise Unacknowledged(reasons)

    def close(self) -> None:
        if self._session and self._keeps_open:
            session.keep(self._subscriber.encrypted_url, self._session)
            self._session = None
        self._disconnect()

    @cached_property
    def _subscriber(self) -> Subscriber:
        return Subscriber.objects.get(id=self._subscriber_id)

    @cached_property
    def _messages(self) -> Messages:
        return Messages(personal=self._subscriber.personal)

    def _exchange(self, stored: Sequence[StoredEvent], answers: Answers) -> None:
        deadline = monotonic() + options.webhook_timeout_seconds
        # A new URL or new credentials give a new ciphertext, and so a new connection.
        if not self._session and self._keeps_open:
            self._session = session.take(self._subscriber.encrypted_url)
        if self._session:
            # A broker may close a kept connection at any moment.
            with suppress(ConnectionError):
                return self._publish(self._session, stored, answers, deadline)
        self._session = self._connect(deadline)
        if rest := [event for event in stored if event.event_id not in answers]:
            self._publish(self._session, rest, answers, deadline)

    def _connect(self, deadline: float) -> session.Session:
        broker = Broker.of(self._subscriber)
        try:
            connected = session.Session(broker.publisher())
        except Invalid as error:
            # Such as an extra that only the web server has. It is no crash, and no form's field is at fault.
            raise Refused(error.message) from None
        try:
            connected.run(connected.publisher.connect(), deadline, self._before_wait)
        except BaseException as error:
            connected.close()
            if isinstance(error, _HUNG_UP) and not isinstance(error, SSLCertVerificationError):
                # Brokers hang up on these mistakes without saying why.
                wants = "a client certificate, a login, or no TLS" if broker.uses_tls else "TLS or a login"
                raise Refused(f"It ended the connection. Does it expect {wants}?") from None
            raise
        return connected

    def _publish(
        self, through: session.Session, stored: Sequence[StoredEvent], answers: Answers, deadline: float
    ) -> None:
        # JetStream drops a repeated id across all of a stream's subjects, so the event's id alone would lose what
        # a rewind or a second subscription sends.
        suffix = f"/{self._subscriber.id}/{self._subscriber.revision}"
        bodies = self._messages.of(stored, self._page)
        messages = [Message(event.event_id + suffix, event, body) for event, body in zip(stored, bodies, strict=True)]
        try:
            through.run(through.publisher.publish(messages, answers), deadline, self._before_wait)
        except BaseException:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        if self._session:
            self._session.close()
            self._session = None
