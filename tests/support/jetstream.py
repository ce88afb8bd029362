"""What a user does with NATS: make a stream, and read it."""

import asyncio
import json
import os
from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor

import nats
import nkeys


class JetStream:
    def __init__(self, port, subjects=("modledger.>",), limits=None, **login):
        self.port, self.url, self._login = port, f"nats://127.0.0.1:{port}", login
        self.call(lambda js: js.add_stream(name="events", subjects=list(subjects), **limits or {}))

    def call(self, work):
        """Await `work(js)` on a new connection."""

        async def connected():
            async with await nats.connect(self.url, allow_reconnect=False, **self._login) as client:
                return await work(client.jetstream(timeout=30))

        # Once a browser test has run, the main thread has a running loop.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, connected()).result()

    def count(self):
        return self.call(lambda js: js.stream_info("events")).state.messages

    def messages(self):
        async def read(js):
            count = (await js.stream_info("events")).state.messages
            consumer = await js.subscribe("", stream="events", ordered_consumer=True, pending_bytes_limit=2**32)
            return [await consumer.next_msg(30) for _ in range(count)]

        return self.call(read)

    def bodies(self):
        return [message.data for message in self.messages()]


def new_seed(prefix=nkeys.PREFIX_BYTE_USER):
    return nkeys.encode_seed(os.urandom(32), prefix).decode()


def public_key(seed):
    return nkeys.from_seed(seed.encode()).public_key.decode()


def operator_mode():
    """A server's configuration with an operator, and the .creds file of a user of it, as `nsc` would make them."""
    operator, system, account = map(new_seed, [nkeys.PREFIX_BYTE_OPERATOR, *[nkeys.PREFIX_BYTE_ACCOUNT] * 2])
    unlimited, user = {"subs": -1, "data": -1, "payload": -1}, new_seed()
    limits = unlimited | {"conn": -1, "wildcards": True, "disk_storage": -1, "streams": -1, "consumer": -1}
    config = f"""
        operator: "{_jwt(operator, operator, type="operator")}"
        system_account: "{public_key(system)}"
        resolver: MEMORY
        resolver_preload {{
            {public_key(system)}: "{_jwt(operator, system, type="account")}"
            {public_key(account)}: "{_jwt(operator, account, type="account", limits=limits)}"
        }}
    """
    jwt = _jwt(account, user, type="user", **unlimited)
    return config, (
        f"-----BEGIN NATS USER JWT-----\n{jwt}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user}\n------END USER NKEY SEED------\n"
    )


def _jwt(issuer, subject, **claims):
    def encoded(data):
        return urlsafe_b64encode(data).decode().rstrip("=")

    body = {"iss": public_key(issuer), "sub": public_key(subject), "iat": 1, "nats": claims | {"version": 2}}
    signed = ".".join(encoded(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
    return f"{signed}.{encoded(nkeys.from_seed(issuer.encode()).sign(signed.encode()))}"
