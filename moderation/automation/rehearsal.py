"""Rehearsing an automation on the log, in ranges. It records no event, and keeps ids but never text."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from django.db.models import Count, Q

from ledger import db, entities, reading
from ledger.formats.ids import stream_of
from ledger.jobs import ranges
from ledger.jobs.models import Job, Range
from ledger.log import backlog, tree
from moderation.automation import counts, entries, outcomes, past, subjects
from moderation.automation.judge import Judge, Known
from moderation.automation.models import Automation, Comparison
from moderation.automation.past import SQL
from moderation.automation.subjects import Subject

KIND = "rehearse"
PAGE = 2500
EXAMPLES = 5
SAME_TEXT = "same_text_last_hour"
# With only these conditions, nothing needs to be decrypted.
TEXTLESS = {"kind", "category", "score", *counts.COUNTS} - {SAME_TEXT}


def latest(automation_id: str) -> Job | None:
    done = Job.objects.filter(kind=KIND, status=Job.Status.COMPLETED, params__automation_id=automation_id)
    return done.order_by("-id").first()


def is_outdated(job: Job, automation: Automation) -> bool:
    """Whether the automation now looks for something else than was rehearsed."""
    then = entities.found(past.automation_at(automation.id, job.params["version"]), Automation)
    return (set(then.on), then.when) != (set(automation.on), automation.when)


def _begin(job: Job) -> int:
    backlog.wait()
    job.total = tree.size()
    job.cursor["tally"] = {
        "events": 0,
        "matches": 0,
        "undecided": 0,
        "days": {},
        "examples": {"matches": [], "undecided": []},
    }
    if version := job.params.get("compare_with"):
        job.cursor["tally"]["compared"] = {"version": version, "matches": 0, "added": 0, "dropped": 0}
    return job.total


def _plan_entries(job: Job) -> Iterable[ranges.Cursor]:
    if not any(judge.needs_entries for judge in _judges(job)):
        return ()
    return ranges.spans(entries.end(hashed=_compares_texts(job)), job.total or 0, PAGE)


def _add_entries(job: Job, part: Range) -> bool:
    part.cursor["start"] = entries.fill(part.cursor["start"], part.cursor["end"], hashed=_compares_texts(job))
    return part.cursor["start"] == part.cursor["end"]


def _judge_range(job: Job, part: Range) -> bool:
    judges, start, end = _judges(job), part.cursor["start"], part.cursor["end"]
    event_types = set().union(*(judge.event_types for judge in judges))
    events, part.cursor["start"] = reading.page_of(event_types, start, end, PAGE, texts=not _asked(job) <= TEXTLESS)
    page = subjects.of(events)
    if since := job.params.get("from") and datetime.fromisoformat(job.params["from"]):
        page = [each for each in page if each.at >= since]
    if until := job.params.get("to") and datetime.fromisoformat(job.params["to"]):
        page = [each for each in page if each.at < until]
    part.result.setdefault("pages", []).append(_judged(judges, page))
    part.done += part.cursor["start"] - start
    return part.cursor["start"] == end


def _merge(job: Job, part: Range) -> bool:
    if part.stage == "entries":
        entries.note_end(part.cursor["end"], hashed=_compares_texts(job))
    tally = job.cursor["tally"]
    for page in part.result.get("pages", ()):
        _add(tally, page["figures"])
        _add(tally["days"], page["days"])
        _add(tally.get("compared", {}), page["compared"])
        for name, newest in page["examples"].items():
            tally["examples"][name] = [*newest, *tally["examples"].get(name, [])][:EXAMPLES]
        if page["decided"]:
            db.rows(SQL["compare"], [str(job.id), *map(list, zip(*page["decided"], strict=True))])
    return False


def _end(job: Job) -> None:
    job.result, job.cursor = _result(job), {}
    clear(job)


step = ranges.Split(
    _begin,
    {
        "entries": ranges.Stage(_plan_entries, _add_entries),
        # Imported history is counted by its dates, so an event's count can need entries from anywhere in the log.
        "judging": ranges.Stage(lambda job: ranges.spans(0, job.total or 0, PAGE), _judge_range, waits=True),
    },
    _merge,
    _end,
)


def clear(job: Job) -> None:
    Comparison.objects.filter(job_id=job.id).delete()


def _judges(job: Job) -> list[Judge]:
    versions = [job.params["version"], *filter(None, [job.params.get("compare_with")])]
    return [_judge(job.params["automation_id"], version) for version in versions]


def _asked(job: Job) -> set[str]:
    return {name for judge in _judges(job) for name in judge.asks}


def _compares_texts(job: Job) -> bool:
    return SAME_TEXT in _asked(job)


@lru_cache(maxsize=4)
def _judge(automation_id: str, version: int) -> Judge:
    return Judge(entities.found(past.automation_at(automation_id, version), Automation))


def _judged(judges: Sequence[Judge], page: Sequence[Subject]) -> dict[str, Any]:
    """What a page adds to the tally."""
    known: Known = {}
    watched, matches = judges[0].watched(page), judges[0].matches(page, known)
    figures, compared = {"events": len(watched), "matches": len(matches)}, {}
    ours, theirs, examples = set(matches), set(), {"matches": _newest(matches)}
    for other in judges[1:]:
        theirs, watched = set(other.matches(page, known)), [*watched, *other.watched(page)]
        compared["matches"] = len(theirs)
        for name, some in (("added", ours - theirs), ("dropped", theirs - ours)):
            compared[name], examples[name] = len(some), _newest(sorted(some, key=lambda each: each.position))
    verdicts = outcomes.verdicts({each.name for each in watched})
    undecided = [each for each in matches if each.name not in verdicts]
    figures["undecided"], examples["undecided"] = len(undecided), _newest(undecided)
    # An event that matched speaks for its target.
    decided = {each.name: each for each in (*watched, *matches) if each.name in verdicts}
    hit, hit_by_other = {each.name for each in ours}, {each.name for each in theirs}
    return {
        "figures": figures,
        "compared": compared,
        "days": Counter(each.at.astimezone(UTC).date().isoformat() for each in matches),
        "examples": examples,
        "decided": [
            (stream_of(*name).hex(), verdicts[name], name in hit, name in hit_by_other, json.dumps(_example(each)))
            for name, each in decided.items()
        ],
    }


def _add(total: dict[str, Any], more: dict[str, int]) -> None:
    total |= {name: total.get(name, 0) + count for name, count in more.items()}


def _example(subject: Subject) -> dict[str, Any]:
    return {
        "event_id": subject.event.event_id,
        "target_type": subject.name[0],
        "target_id": subject.name[1],
        "target_version": subject.state.version,
    }


def _newest(found: Sequence[Subject]) -> list[dict[str, Any]]:
    return list(map(_example, found[::-1][:EXAMPLES]))


def _result(job: Job) -> dict[str, Any]:
    result, rows = job.cursor["tally"], Comparison.objects.filter(job_id=job.id)
    for tally, column in ((result, "matched"), (result.get("compared"), "matched_by_other")):
        hit, upheld = Q(**{column: True}), Q(upheld=True)
        groups = {"upheld": hit & upheld, "dismissed": hit & ~upheld, "missed": ~hit & upheld}
        if tally:
            counted = rows.aggregate(**{f"all_{name}": Count("target", filter=which) for name, which in groups.items()})
            tally |= {name: counted[f"all_{name}"] for name in groups}
        if tally is result:
            for name, which in groups.items():
                some = rows.filter(which).order_by("-example__event_id")
                result["examples"][name] = list(some.values_list("example", flat=True)[:EXAMPLES])
    return result
