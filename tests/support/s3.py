"""An S3 server on loopback. With the endpoint and the keys given, boto looks for no other host."""

import os
import socket
from contextlib import contextmanager
from itertools import count
from threading import Thread

import pytest
from django.conf import settings
from django.core.files.storage import default_storage
from django.test import override_settings

from config import storage

_buckets = count(1)
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "no_proxy": "127.0.0.1",
}


@contextmanager
def s3_server():
    """Serve S3 from a thread, and give its address."""
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import WSGIRequestHandler, make_server

    class Quiet(WSGIRequestHandler):
        def log(self, *args):
            pass

    with make_server("127.0.0.1", 0, create_backend_app("s3"), threaded=True, request_handler=Quiet) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.port}"
        server.shutdown()


@contextmanager
def _as_default_storage(endpoint, attempts=5):
    """Here, and in the processes that the block starts."""
    url = f"s3://bucket-{next(_buckets)}/modledger"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in (
            ENVIRONMENT | {"MODLEDGER_STORAGE_URL": url, "MODLEDGER_STORAGE_ENDPOINT": endpoint}
        ).items():
            patch.setenv(name, value)
        patch.setenv("AWS_MAX_ATTEMPTS", str(attempts))
        with override_settings(STORAGES=settings.STORAGES | {"default": storage.in_bucket(url, endpoint=endpoint)}):
            yield default_storage.bucket
            default_storage.bucket.meta.client.close()


@contextmanager
def new_bucket(endpoint):
    """Make an empty bucket the default storage."""
    with _as_default_storage(endpoint) as bucket:
        bucket.create()
        yield bucket
        bucket.objects.delete()


@contextmanager
def missing_bucket(bucket):
    """The bucket does not exist during the block, and is empty after it."""
    bucket.objects.delete()
    bucket.delete()
    try:
        yield
    finally:
        bucket.create()


@contextmanager
def unreachable_bucket(*, silent=False):
    """Make the default storage a bucket on a port of our own, which refuses connections or never answers them."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if silent:
            server.listen()
        with _as_default_storage(f"http://127.0.0.1:{server.getsockname()[1]}", attempts=5 if silent else 1):
            yield


@pytest.fixture(scope="session")
def s3_endpoint():
    with s3_server() as endpoint:
        yield endpoint


@pytest.fixture
def s3(s3_endpoint):
    """Django's default storage is an empty bucket, under the prefix `modledger/`. Gives boto's Bucket."""
    with new_bucket(s3_endpoint) as bucket:
        yield bucket
