"""Ten of the largest uploads at once, through the real server: its memory, and its speed beside plain Django."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Barrier, Event

import httpx
import psutil
from django.core.files.storage import default_storage
from django.http import HttpResponse
from django.urls import include, path
from django.views.decorators.csrf import csrf_exempt

from attachments.services import FILE_BYTES
from ledger.api import bodies
from ledger.formats.limits import MIB
from tests.benchmarks.measure import benchmark, rates, report, spread
from tests.support.accounts import Api
from tests.support.processes import ROOT, Processes
from tests.support.s3 import new_bucket, s3_server
from tests.support.uploads import picture

AT_ONCE = 10
TARGET_MIB = 100
OURS, PLAIN = "/api/v1/attachments/", "/plain/"


@bodies.limited_by_the_view
@csrf_exempt
def plain_upload(request):
    """The peer: the same server and storage, with no checks, hash or event."""
    bodies.require(request, None, "", is_streamed=True)
    default_storage.save("plain/file", request.FILES["file"])
    return HttpResponse(status=201)


urlpatterns = [path("plain/", plain_upload), path("", include("config.urls"))]


@contextmanager
def uploading():
    """Gives the server's process, and a function that sends it ten files at once."""
    with tempfile.TemporaryDirectory() as name, Processes(Path(name)) as processes:
        folder = Path(name)
        # The type whose checks cost the most memory if they read too much.
        small = picture("WEBP")
        (folder / "large").write_bytes(small + os.urandom(FILE_BYTES - len(small)))
        (folder / "small").write_bytes(small)
        (folder / "with_peer.py").write_text(f"from config.settings import *\nROOT_URLCONF = {__name__!r}\n")
        server = processes.serve(DJANGO_SETTINGS_MODULE="with_peer", PYTHONPATH=f"{folder}{os.pathsep}{ROOT}")
        headers = {"Authorization": f"Bearer {Api('platform').secret}"}
        together = Barrier(AT_ONCE)

        def send_one(route, file_name):
            with (folder / file_name).open("rb") as file:
                together.wait()
                answer = client.post(route, files={"file": file}, data={"owner_user_id": "u1"})
            assert answer.status_code == 201, answer.text

        def send(route, file_name="large"):
            list(pool.map(send_one, [route] * AT_ONCE, [file_name] * AT_ONCE))
            return AT_ONCE * FILE_BYTES // MIB

        with (
            httpx.Client(base_url=server.url, headers=headers, timeout=300, trust_env=False) as client,
            ThreadPoolExecutor(AT_ONCE) as pool,
        ):
            yield psutil.Process(server.pid), send


def report_memory(storage, server, send):
    # Small files first, so that threads, connections and imports are not counted as the uploads' memory.
    send(OURS, "small")
    before, done = server.memory_info().rss, Event()

    def watch():
        peak = before
        while not done.wait(0.002):
            peak = max(peak, server.memory_info().rss)
        return peak

    with ThreadPoolExecutor(1) as watcher:
        peak = watcher.submit(watch)
        try:
            send(OURS)
        finally:
            done.set()
    rise = (peak.result() - before) / MIB
    work = f"Ten 25 MiB uploads at once, to {storage}"
    report(work, f"peak memory rose by {rise:.0f} MiB", target=f"under {TARGET_MIB} MiB", met=rise < TARGET_MIB)


@benchmark
def attachments():
    with uploading() as (server, send):
        report_memory("a folder", server, send)
        samples = rates({"ModLedger": lambda: send(OURS), "a plain Django view": lambda: send(PLAIN)}, rounds=3)
        report("Uploads", "; ".join(f"{name} {spread(values)} MiB/s" for name, values in samples.items()))
    with s3_server() as endpoint, new_bucket(endpoint), uploading() as (server, send):
        report_memory("S3", server, send)
