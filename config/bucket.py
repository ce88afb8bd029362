"""Files in an S3 bucket. It needs the `s3` extra."""

from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

from botocore.exceptions import ClientError, ConnectTimeoutError, ReadTimeoutError
from storages.backends.s3 import S3Storage
from storages.utils import clean_name

from ledger.errors import Misconfigured
from ledger.formats.limits import MIB
from ledger.runtime.file_storage import StorageUnavailable

# For this long after a request got no answer, the next ones fail at once. Each would hold one of the server's threads.
PAUSE_SECONDS = 5
# The wait for an answer begins while up to this much of an upload is still in the kernel's buffer.
BUFFERED_BYTES, SLOWEST_BYTES_A_SECOND = 4 * MIB, 64 * 1024
_REMEDIES = {
    "NoSuchBucket": "Create the bucket, or correct MODLEDGER_STORAGE_URL.",
    "InvalidAccessKeyId": "Correct AWS_ACCESS_KEY_ID.",
    "SignatureDoesNotMatch": "Correct AWS_SECRET_ACCESS_KEY.",
}


class Bucket(S3Storage):
    """With versioning, S3 only hides a deleted file. Here a deletion removes every version."""

    _paused_until = -inf

    def _create_session(self) -> Any:
        session = super()._create_session()
        session.events.register("after-call.s3", self._name_wrong_setting)
        session.events.register("before-send.s3", self._refuse_while_silent)
        session.events.register("before-send.s3", self._allow_for_upload)
        session.events.register("response-received.s3", self._note_silence)
        return session

    def _refuse_while_silent(self, **_: Any) -> None:
        if monotonic() < self._paused_until:
            raise StorageUnavailable("The file storage does not answer. Try again.")
        if monotonic() < self._paused_until + PAUSE_SECONDS:
            # This request finds out whether it is back, and the others do not wait for that.
            self._paused_until = monotonic() + self.client_config.read_timeout

    def _allow_for_upload(self, request: Any, **_: Any) -> None:
        size = int(request.headers.get("X-Amz-Decoded-Content-Length") or request.headers.get("Content-Length") or 0)
        # The POST that ends an upload in parts is small, but the server then joins them.
        buffered = BUFFERED_BYTES if request.method == "POST" else min(size, BUFFERED_BYTES)
        request.context["read_timeout"] = self.client_config.read_timeout + buffered / SLOWEST_BYTES_A_SECOND

    def _note_silence(self, exception: Exception | None, **_: Any) -> None:
        if isinstance(exception, ConnectTimeoutError | ReadTimeoutError):
            self._paused_until = monotonic() + PAUSE_SECONDS
        elif not isinstance(exception, StorageUnavailable):
            self._paused_until = -inf

    def _name_wrong_setting(self, parsed: dict[str, Any], model: Any, **_: Any) -> None:
        code = parsed.get("Error", {}).get("Code")
        if code in _REMEDIES:
            raise Misconfigured(f"The file storage answered {code}. {_REMEDIES[code]}")
        # An answer to HEAD has no body, so a missing bucket would pass for a missing file. A listing tells them apart.
        if model.name == "HeadObject" and code in ("403", "404"):
            with suppress(ClientError):
                self.connection.meta.client.list_objects(Bucket=self.bucket_name, Prefix=self.location, MaxKeys=1)

    def delete(self, name: str) -> None:
        key = self._normalize_name(clean_name(name))
        if self._hides(key):
            self._remove_hidden(key)

    def forget_deleted(self, prefix: str) -> None:
        """Remove every version of the deleted files whose names start with the prefix."""
        key = self._normalize_name(clean_name(prefix))
        probe = f"{key}versioning-probe"
        self.bucket.Object(probe).put(Body=b"")
        if self._hides(probe):
            self._remove_hidden(key)

    def _hides(self, key: str) -> bool:
        """Delete the key, and tell whether S3 kept versions. Only then is permission to list versions needed."""
        answer = self.bucket.Object(key).delete()
        return bool(answer.get("DeleteMarker") or answer.get("VersionId"))

    def _remove_hidden(self, prefix: str) -> None:
        client, versions, markers = self.bucket.meta.client, [], []
        for page in client.get_paginator("list_object_versions").paginate(Bucket=self.bucket_name, Prefix=prefix):
            versions += page.get("Versions", [])
            markers += page.get("DeleteMarkers", [])
        hidden: set[Any] = {marker["Key"] for marker in markers if marker["IsLatest"]}
        # The latest marker goes last, so that no version comes back into view if this is cut short.
        for version in sorted(versions + markers, key=lambda version: version["IsLatest"]):
            if version["Key"] in hidden:
                client.delete_object(Bucket=self.bucket_name, Key=version["Key"], VersionId=version["VersionId"])
