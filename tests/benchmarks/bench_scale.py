"""A generated community at 100,000 and at 1,000,000 events: what each read takes, and each long job's memory."""

import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.test import Client

from ledger.formats import canonical
from ledger.identity.services import create_staff
from ledger.keys import keyring
from ledger.store import event_store
from tests.benchmarks.measure import benchmark, report
from tests.support.accounts import as_operator
from tests.support.database import sql, start_afresh
from tests.support.delivery import deliver
from tests.support.processes import MANAGE

SIZES = (100_000, 1_000_000)
WORDS = [f"{start}{end}" for start in ("chain", "brake", "spoke", "pedal", "frame") for end in range(400)]
MEMORY_MIB = 300
READS = 15
AS_INSTALLED = {"DJANGO_SETTINGS_MODULE": "config.settings"}


def write_history(path, size):
    """Of 20 events, 5 are members, 1 a thread, 10 posts and 4 edits, as in the real data."""
    rng, opened = random.Random(0), datetime.now(UTC) - timedelta(seconds=2 * SIZES[-1])
    with path.open("wb") as file:
        for n in range(size):
            group, place = divmod(n, 20)
            author, text = f"u{20 * rng.randrange(group + 1)}", " ".join(rng.choices(WORDS, k=30))
            if place < 5:
                event = ("user.registered", f"u{n}", {"username": f"member{n}"})
            elif place == 5:
                event = (
                    "thread.created",
                    f"t{group}",
                    {"title": text[:50], "author_user_id": author, "category_id": "c"},
                )
            elif place < 16:
                event = ("post.created", f"p{n}", {"body": text, "author_user_id": author, "thread_id": f"t{group}"})
            else:
                event = ("post.updated", f"p{20 * group + 6}", {"body": text})
            line = dict(zip(("event_type", "aggregate_id", "payload"), event, strict=True))
            line |= {"aggregate_type": event[0].partition(".")[0], "actor_id": author, "idempotency_key": f"k{n}"}
            file.write(canonical.encode(line | {"occurred_at": opened + timedelta(seconds=2 * n)}) + b"\n")


def run_measured(*arguments):
    """A command's peak memory in MiB, and its seconds. The kernel's figure for a child would include ours."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [*MANAGE, *map(str, arguments)], stdout=subprocess.DEVNULL, env=os.environ | AS_INSTALLED
    ) as process:
        while process.poll() is None:
            if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(found[1])
            time.sleep(0.05)
    assert process.returncode == 0, arguments
    return peak / 1024, time.perf_counter() - started


def urls(client):
    event_id = event_store.sealed(50_006, 1)[0].event_id
    sidebar = client.get("/admin/").text.partition('id="nav-sidebar-apps"')[2].partition('id="main"')[0]
    post = [f"/admin/content/post/p50006/{tab}/" for tab in ("change", "history", "compare", "replay")]
    searches = ("q=p50006", "q=u50000", "event_type=thread.created", "aggregate_type=identity.staff")
    return [
        *dict.fromkeys(re.findall(r'href="(/admin/[^"]*)"', sidebar)),
        *post,
        *(f"/admin/events/?{query}" for query in searches),
        "/admin/content/thread/t2500/change/",
        "/admin/identity/member/u50001/change/",
        "/admin/identity/member/?q=member50001",
        "/admin/content/post/?q=t2500",
        "/admin/content/post/?hidden__exact=1",
        "/admin/content/thread/?locked__exact=1",
        f"/admin/events/{event_id}/",
        f"/api/v1/events/{event_id}/proof/",
        "/api/v1/events/?after=50000",
        "/api/v1/history/post/p50006/",
        "/api/v1/entities/post/p50006/?version=2",
        "/api/v1/log/consistency/?from=50001",
        "/api/v1/search/?q=chain7",
    ]


def read_times():
    """Median milliseconds by URL, over rounds that each read every page."""
    client = Client()
    with as_operator():
        client.force_login(create_staff(username="owner", password="a generated password", roles=["owner"]))
    samples = {url: [] for url in urls(client) if "logout" not in url}
    for _ in range(READS):
        for url, times in samples.items():
            started = time.perf_counter()
            assert client.get(url, follow=True).status_code == 200, url
            times.append(1000 * (time.perf_counter() - started))
    return {re.sub(r"[-0-9a-f]{36}", "ID", url): statistics.median(times) for url, times in samples.items()}


@benchmark
def scale():
    times, costs = [], []
    with tempfile.TemporaryDirectory() as folder:
        lines, bundle = Path(folder, "events.jsonl"), Path(folder, "bundle")
        for size in SIZES:
            start_afresh(compact=True)
            write_history(lines, size)
            cost = {"import": run_measured("import_events", lines)}
            deliver()
            sql("VACUUM ANALYZE")
            times.append(read_times())
            cost["verify"] = run_measured("verify")
            sql("TRUNCATE content_post, content_thread, identity_member")
            cost["replay"] = run_measured("replay")
            bundle.unlink(missing_ok=True)
            cost["export"] = run_measured("export_events", bundle)
            cost["verify --bundle"] = run_measured("verify", "--bundle", bundle, "--key", keyring.signer().verifier)
            cost["archive"] = run_measured("archive", "--before", "2999-01-01")
            costs.append(cost)
    small, large = times
    ratios = {url: large[url] / small[url] for url in small}
    for url, ratio in ratios.items():
        report(f"  {url}", f"{small[url]:.1f} ms, then {large[url]:.1f} ms: {ratio:.2f}x")
    worst = max(ratios, key=ratios.get)
    figure = f"median {statistics.median(ratios.values()):.2f}x, worst {ratios[worst]:.2f}x ({worst})"
    report(f"{len(ratios)} reads at 1,000,000 events against 100,000", figure, target="1.5x", met=ratios[worst] <= 1.5)
    for name, (before, _) in costs[0].items():
        after, seconds = costs[1][name]
        figure = f"{before:.0f} MiB, then {after:.0f} MiB ({seconds:.0f} s at 1,000,000)"
        report(
            f"Peak memory of {name}", figure, target="flat, under 300 MiB", met=after < min(MEMORY_MIB, 1.25 * before)
        )
