import stat
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from config import storage
from ledger.errors import Misconfigured
from tests.support.s3 import missing_bucket


def test_files_are_private_by_default():
    path = Path(default_storage.path(default_storage.save("some/file", ContentFile(b"bytes"))))
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, *path.parents[:2])] == [0o600, 0o700, 0o700]


def test_files_go_under_the_buckets_prefix(s3):
    default_storage.save("some/file", ContentFile(b"bytes"))
    assert [stored.key for stored in s3.objects.all()] == ["modledger/some/file"]
    with default_storage.open("some/file") as file:
        assert file.read() == b"bytes"


@pytest.mark.parametrize("url", ["bucket", "s3://", "https://bucket/prefix", "s3://key:secret@bucket"])
def test_wrong_storage_url_is_refused_by_name(url):
    with pytest.raises(ImproperlyConfigured, match="s3://bucket/prefix"):
        storage.in_bucket(url)


def test_missing_bucket_is_named_as_the_cause(s3):
    with missing_bucket(s3):
        for use in (lambda: default_storage.save("file", ContentFile(b"bytes")), lambda: default_storage.listdir("")):
            with pytest.raises(Misconfigured, match=r"NoSuchBucket.*MODLEDGER_STORAGE_URL"):
                use()
