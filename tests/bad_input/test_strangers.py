import socket
from urllib.parse import urlsplit

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from ledger.formats.limits import MIB


def test_large_form_is_read_only_for_somebody_who_is_logged_in(admin_as):
    def upload(client):
        return client.post("/admin/bundles/do/import/", {"file": SimpleUploadedFile("a.jsonl", bytes(MIB))})

    assert upload(Client()).status_code == 413
    assert upload(admin_as("owner")).status_code == 200


def test_stranger_is_answered_before_the_body_has_arrived(processes):
    address = urlsplit(processes.serve().url)
    chunked = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (MIB // 4, bytes(MIB // 4))
    announced = b"Cookie: csrftoken=%b\r\nContent-Length: %d\r\n\r\n" % (b"a" * 32, 1000 * MIB)
    for path, rest, status in [
        (b"/api/v1/events/", chunked, b"401"),
        (b"/api/v1/events/", announced, b"401"),
        (b"/admin/login/", chunked, b"413"),
        (b"/admin/login/", announced, b"413"),
    ]:
        with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
            start = b"POST %b HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; boundary=b\r\n" % path
            connection.sendall(start + rest)
            assert connection.recv(100).split()[1] == status
