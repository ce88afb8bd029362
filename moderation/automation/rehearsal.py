"""Rehearsing an automation on the log, a page at a time. It records no event, and keeps ids but never text."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from django.db.models import Count, Q

from ledger import db, entities, reading
from ledger.formats.ids import stream_of
from ledger.jobs.models import Job
from ledger.log import backlog, tree
from moderation.automation import entries, outcomes, subjects
from moderation.automation.judge import Judge, Known
from moderation.automation.models import Automation, Comparison
from moderation.automation.past import SQL
from moderation.automation.subjects import Subject

KIND = "rehearse"
PAGE = 2000
EXAMPLES = 5


def latest(automation_id: str) -> Job | None:
    done = Job.objects.filter(kind=KIND, status=Job.Status.COMPLETED, params__automation_id=automation_id)
    return done.order_by("-id").first()


def step(job: Job) -> bool:
    versions = [job.params["version"], *filter(None, [job.params.get("compare_with")])]
    judges = [_judge(job.params["automation_id"], version) for version in versions]
    if not job.cursor:
        backlog.wait()
        job.total = tree.size()
        tally = {"events": 0, "matches": 0, "days": {}, "examples": {"matches": []}}
        other = {"version": versions[-1], "matches": 0, "added": 0, "dropped": 0}
        job.cursor = {"counted": entries.end(), "tally": tally | ({"compared": other} if versions[1:] else {})}
    end = job.total or 0
    if job.cursor["counted"] < end and any(judge.needs_entries for judge in judges):
        page, job.cursor["counted"] = reading.page_of(entries.KINDS, job.cursor["counted"], end, PAGE)
        entries.add(page)
        return False
    page, job.done = reading.page_of(set().union(*(judge.event_types for judge in judges)), job.done, end, PAGE)
    since, until = (job.params.get(name) and datetime.fromisoformat(job.params[name]) for name in ("from", "to"))
    _judge_page(
        job,
        judges,
        [one for one in subjects.of(page) if (since or one.at) <= one.at and not (until and until <= one.at)],
    )
    if job.done < end:
        return False
    job.result, job.cursor = _result(job), {}
    clear(job)
    return True


def clear(job: Job) -> None:
    Comparison.objects.filter(job_id=job.id).delete()


@lru_cache(maxsize=4)
def _judge(automation_id: str, version: int) -> Judge:
    return Judge(entities.found(entities.from_events(Automation, automation_id, version=version), Automation))


def _judge_page(job: Job, judges: Sequence[Judge], page: Sequence[Subject]) -> None:
    known: Known = {}
    tally, watched, matches = job.cursor["tally"], judges[0].watched(page), judges[0].matches(page, known)
    ours, theirs = set(matches), set()
    tally["events"] += len(watched)
    tally["matches"] += len(matches)
    for each in matches:
        day = each.at.astimezone(UTC).date().isoformat()
        tally["days"][day] = tally["days"].get(day, 0) + 1
    _keep_examples(tally, "matches", matches)
    for other in judges[1:]:
        theirs, watched = set(other.matches(page, known)), [*watched, *other.watched(page)]
        tally["compared"]["matches"] += len(theirs)
        for name, some in (("added", ours - theirs), ("dropped", theirs - ours)):
            tally["compared"][name] += len(some)
            _keep_examples(tally, name, sorted(some, key=lambda each: each.position))
    verdicts = outcomes.verdicts({each.name for each in watched})
    # An event that matched speaks for its target.
    decided = {each.name: each for each in (*watched, *matches) if each.name in verdicts}
    hit, hit_by_other = {each.name for each in ours}, {each.name for each in theirs}
    rows = [
        (stream_of(*name), verdicts[name], name in hit, name in hit_by_other, json.dumps(_example(each)))
        for name, each in decided.items()
    ]
    if rows:
        db.rows(SQL["compare"], [str(job.id), *map(list, zip(*rows, strict=True))])


def _example(subject: Subject) -> dict[str, Any]:
    return {
        "event_id": subject.event.event_id,
        "target_type": subject.name[0],
        "target_id": subject.name[1],
        "target_version": subject.state.version,
    }


def _keep_examples(tally: dict[str, Any], name: str, found: Sequence[Subject]) -> None:
    """The latest."""
    tally["examples"][name] = [*map(_example, found[::-1][:EXAMPLES]), *tally["examples"].get(name, [])][:EXAMPLES]


def _result(job: Job) -> dict[str, Any]:
    result, rows = job.cursor["tally"], Comparison.objects.filter(job_id=job.id)
    for tally, column in ((result, "matched"), (result.get("compared"), "matched_by_other")):
        hit, upheld = Q(**{column: True}), Q(upheld=True)
        groups = {"upheld": hit & upheld, "dismissed": hit & ~upheld, "missed": ~hit & upheld}
        if tally:
            counted = rows.aggregate(**{f"all_{name}": Count("target", filter=which) for name, which in groups.items()})
            tally |= {name: counted[f"all_{name}"] for name in groups}
        if tally is result:
            for name in ("dismissed", "missed"):
                some = rows.filter(groups[name]).order_by("-example__event_id")
                result["examples"][name] = list(some.values_list("example", flat=True)[:EXAMPLES])
    return result
