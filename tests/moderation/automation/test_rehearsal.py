import csv
from itertools import count

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ledger.formats import limits
from ledger.recorder import record
from ledger.runtime import context
from moderation.automation import entries, rehearsal
from moderation.automation.models import Comparison, Entry, Match
from moderation.external.decisions import ExternalDecision
from moderation.external.services import record_decisions
from moderation.models import Action, Case
from tests.support.automating import Automating
from tests.support.background import by_helpers
from tests.support.database import count_events, start_afresh
from tests.support.delivery import deliver
from tests.support.facts import ago, edit, fact, member, merge, post, shared_data, thread
from tests.support.moderating import done
from tests.support.operations import erase

FIGURES = ("events", "matches", "upheld", "dismissed", "missed")


def figures(result):
    return [result[name] for name in FIGURES]


def test_it_sets_matches_against_decisions_compares_versions_and_changes_nothing(desk, monkeypatch):
    monkeypatch.setattr(rehearsal, "PAGE", 3)
    bodies = ["casino", "casino night", "poker", "casino again", "hello", "innocent"]
    record(*(post(f"p{n}", body, occurred_at=f"2020-01-0{n + 1}T12:00:00Z") for n, body in enumerate(bodies)))
    record(edit("p5", "now a casino", occurred_at="2020-01-06T13:00:00Z"))
    for target in ("p0", "p2", "p5"):
        desk.act("hide", target)
    done(desk.resolve(desk.report(target="p1"), "dismissed"))
    automation, events = desk.draft(), count_events()
    result = desk.rehearse(automation)
    assert figures(result) == [7, 4, 2, 1, 1]
    assert result["days"] == dict.fromkeys(("2020-01-01", "2020-01-02", "2020-01-04", "2020-01-06"), 1)
    assert {name: [one["target_id"] for one in some] for name, some in result["examples"].items()} == {
        "matches": ["p5", "p3", "p1", "p0"],
        "upheld": ["p5", "p0"],
        "dismissed": ["p1"],
        "undecided": ["p3"],
        "missed": ["p2"],
    }
    assert result["undecided"] == 1
    assert (count_events(), Comparison.objects.count(), "casino" in str(result)) == (events, 0, False)
    assert figures(desk.rehearse(automation, **{"from": "2020-01-02", "to": "2020-01-04"})) == [2, 1, 0, 1, 1]
    desk.do(automation, "change", when={"words": ["poker", "night"]})
    compared = desk.rehearse(automation, compare_with=1)["compared"]
    assert compared == {"version": 1, "matches": 4, "added": 1, "dropped": 3, "upheld": 2, "dismissed": 1, "missed": 1}


def test_its_page_says_what_was_found_and_only_a_new_condition_outdates_it(desk, admin_as):
    record(post(body=f"{'Far down. ' * 50} CASINO"))
    automation, moderator = desk.draft(), admin_as("moderator")
    assert (
        "Found “<bdi>casino</bdi>”" in moderator.get(f"/admin/jobs/job/{desk.rehearsal(automation)['id']}/change/").text
    )
    for change, is_outdated in (({"name": "Renamed"}, False), ({"when": {"words": ["poker"]}}, True)):
        desk.do(automation, "change", **change)
        page = moderator.get(f"/admin/automation/automation/{automation['id']}/do/activate/").text
        assert ("has not been rehearsed" in page) == is_outdated


def test_imported_history_is_counted_by_its_dates_whatever_its_order(desk):
    with context.acting(recorded_by=context.IMPORTED):
        record(
            post("late", occurred_at=ago(days=1)),
            post("early", occurred_at=ago(days=3)),
            member(occurred_at=ago(days=4)),
        )
    when = {"all": [{"member_posts": {"max": 1}}, {"member_age_hours": {"max": 100}}]}
    assert [one["target_id"] for one in desk.rehearse(desk.draft(when))["examples"]["matches"]] == ["early"]


@pytest.mark.parametrize("count", ["posts_last_hour", "same_text_last_hour"])
def test_ranges_in_other_processes_give_the_same_figures_and_examples(desk, monkeypatch, count):
    # Newest first, so each post's count needs entries from the ranges after its own.
    with context.acting(recorded_by=context.IMPORTED):
        record(*(post(f"p{n}", f"casino {n % 2}", f"u{n % 2}", occurred_at=ago(minutes=n)) for n in range(20)))
    for target in ("p0", "p9", "p19"):
        desk.act("hide", target)
    automation = desk.draft()
    desk.do(automation, "change", when={count: {"min": 4}})
    with monkeypatch.context() as small:
        small.setattr(rehearsal, "PAGE", 3)
        shared = by_helpers("rehearse", automation_id=automation["id"], version=2, compare_with=1).result
    assert shared == desk.rehearse(automation, compare_with=1)
    assert (figures(shared), shared["compared"]["dropped"]) == ([20, 14, 2, 0, 1], 6)


def test_count_alone_hashes_no_text_and_still_passes_over_what_was_erased(desk):
    record(post("p1", "same", "u1"), post("p2", "same", "u2"), post("p3", "same", "u3"))
    erase("u1")
    assert figures(desk.rehearse(desk.draft({"member_posts": {"min": 1}})))[:2] == [2, 2]
    assert (Entry.objects.exclude(digest=None).count(), entries.end()) == (0, 0)
    assert figures(desk.rehearse(desk.draft({"same_text_last_hour": {"min": 2}})))[:2] == [2, 1]


def test_real_spam_gives_the_known_figures(desk):
    rows = []
    for path in sorted(shared_data("spam").glob("*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            rows += csv.DictReader(file)
    # Some comments share an id, and some have no date.
    posts = [
        post(f"c{n}", row["CONTENT"], row["AUTHOR"], occurred_at=f"{row['DATE']}Z" if row["DATE"] else None)
        for n, row in enumerate(rows)
    ]
    labels = [
        ExternalDecision(external_id=f"c{n}", action="hide", target_type="post", target_id=f"c{n}", decided_at=ago())
        for n, row in enumerate(rows)
        if row["CLASS"] == "1"
    ]
    with context.acting(recorded_by=context.IMPORTED):
        for some in limits.in_pages(posts, most=limits.BATCH_EVENTS):
            record(*some)
        for some in limits.in_pages(labels, most=250):
            record_decisions(some)
    result = desk.rehearse(desk.draft({"matches": r"(?i)https?://|www\.|subscrib|check out"}))
    assert figures(result) == [1956, 812, 798, 0, 1005 - 798]


MEMBERS = st.sampled_from(["u1", "u2", "u3"])
TEXTS = st.sampled_from(["casino", "Casino", "hello", "www.a.example"])
STEPS = st.lists(
    st.tuples(
        st.sampled_from(
            [*["post"] * 4, "edit", "join", "merge", "move", "report", "resolve", "hide", "reverse", "score", "judge"]
        ),
        MEMBERS,
        TEXTS,
        st.sampled_from([0, 0, 40, 90]),
        st.integers(0, 20),
    ),
    min_size=25,
    max_size=35,
)
LEAVES = [
    {"words": ["casino"]},
    {"links": {"min": 1}},
    {"category": ["general"]},
    {"member_age_hours": {"max": 1}},
    {"score": {"name": "toxicity", "min": 0.5}},
    {"report_points": {"min": 10, "max": 15}},
    {"strikes": {"min": 1, "max": 1}},
    *({name: {"min": 2, "max": 3}} for name in ("member_posts", "posts_last_hour", "same_text_last_hour")),
]
CONDITIONS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.one_of(
        inner.map(lambda one: {"not": one}),
        st.tuples(st.sampled_from(["all", "any"]), st.lists(inner, min_size=2, max_size=3)).map(
            lambda pair: dict([pair])
        ),
    ),
    max_leaves=4,
)


def live_through(desk, steps):
    posts, numbers, joined, merged = ["p0"], count(1), set(), False
    record(thread(), post("p0"))
    for step, who, text, minutes, pick in steps:
        target, at = posts[pick % len(posts)], ago(minutes=minutes)
        if step == "post":
            posts.append(f"p{next(numbers)}")
            record(post(posts[-1], text, who, occurred_at=at))
        elif step == "edit":
            record(edit(target, text, occurred_at=at))
        elif step == "join" and who not in joined:
            joined.add(who)
            record(member(who, occurred_at=at))
        elif step == "merge" and not merged:
            merged = record(merge("u1", "u2"))
        elif step == "move":
            record(fact("thread.moved", "t1", {"category_id": ["general", "sales"][pick % 2]}))
        elif step == "report":
            desk.try_report(who, target)
        elif step == "resolve" and (case := Case.objects.filter(resolved_at=None).order_by("id").first()):
            done(desk.resolve({"case_id": case.id}))
        elif step == "hide":
            desk.act("hide", target)
        elif step == "reverse" and (action := Action.objects.filter(status="active").order_by("id").first()):
            done(desk.reverse({"id": action.id}))
        elif step == "score":
            desk.score(pick / 20, target)
        elif step == "judge":
            deliver()
    deliver()


def test_rehearsal_matches_exactly_what_was_matched_live(monkeypatch):
    monkeypatch.setattr(rehearsal, "EXAMPLES", 1000)
    monkeypatch.setattr(rehearsal, "PAGE", 200)
    on, ever_matched = ["post.created", "post.updated", "report.created", "moderation_action.taken"], set()

    @settings(max_examples=4, phases=[Phase.generate])
    @given(STEPS, CONDITIONS)
    def check(steps, combined):
        start_afresh()
        desk = Automating()
        running = [desk.live(combined, on=on, brake_percent=100), *(desk.watching(when, on=on) for when in LEAVES)]
        live_through(desk, steps)
        for number, automation in enumerate(running):
            live = sorted(Match.objects.filter(automation_id=automation["id"]).values_list("event_id", flat=True))
            assert sorted(one["event_id"] for one in desk.rehearse(automation)["examples"]["matches"]) == live
            ever_matched.update([number] if live else [])

    check()
    assert len(ever_matched) > len(LEAVES) / 2
