"""Where files are kept: a private folder, or the bucket that `MODLEDGER_STORAGE_URL` names."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import FileSystemStorage

from ledger.formats.limits import MIB
from ledger.runtime import durable

# Less than a request may wait for a thread, so a write that is queued behind silent downloads still gets one.
SILENCE_SECONDS = 10


class DurableFolder(FileSystemStorage):
    """A saved file is on the disk before an event can name it."""

    def _save(self, name: str, content: Any) -> str:
        name = super()._save(name, content)  # type: ignore[misc]
        # The file, then each folder that may be new.
        for path in (name, *Path(name).parents):
            durable.sync(Path(self.path(str(path))))
        return name

    def forget_deleted(self, prefix: str) -> None:
        """A folder keeps no versions of a deleted file."""


def in_folder(folder: str) -> dict[str, Any]:
    options = {"location": folder, "file_permissions_mode": 0o600, "directory_permissions_mode": 0o700}
    return {"BACKEND": "config.storage.DurableFolder", "OPTIONS": options}


def in_bucket(url: str, *, endpoint: str = "") -> dict[str, Any]:
    parts = urlsplit(url)
    if parts.scheme != "s3" or not parts.netloc or "@" in parts.netloc or parts.query:
        raise ImproperlyConfigured("MODLEDGER_STORAGE_URL must look like s3://bucket/prefix.")
    if find_spec("storages") is None or find_spec("boto3") is None:
        raise ImproperlyConfigured("MODLEDGER_STORAGE_URL needs the S3 extra: pip install 'modledger[s3]'.")
    from boto3.s3.transfer import TransferConfig
    from botocore.config import Config

    options = {
        "bucket_name": parts.netloc,
        "location": parts.path.strip("/"),
        "endpoint_url": endpoint or None,
        "client_config": Config(connect_timeout=SILENCE_SECONDS, read_timeout=SILENCE_SECONDS),
        # By default, whole downloads and every part of an upload are held in memory.
        "max_memory_size": MIB,
        "transfer_config": TransferConfig(multipart_threshold=64 * MIB, use_threads=False),
    }
    return {"BACKEND": "config.bucket.Bucket", "OPTIONS": options}
