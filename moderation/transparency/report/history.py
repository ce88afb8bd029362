"""What the report counts, folded from the log. No personal field is read, so erasure changes nothing."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from ledger import reading, registry
from ledger.formats import times
from ledger.formats.envelope import StoredEvent
from moderation import events
from moderation.content.models import noun_for
from moderation.models import Rule
from moderation.models.cases import is_automation
from moderation.queries.classification import found_by_software
from moderation.queries.standing import LIFTED_BY
from moderation.services.rules import GENERAL
from moderation.transparency.events import YearlyReportWritten
from moderation.transparency.restrictions import RESTRICTIONS

NOTICE_SOURCES = ("notice", "trusted_flagger")


class Cited(NamedTuple):
    """A rule, at a version. The id is empty for a decision from elsewhere that cites none of ours."""

    id: str
    version: int = 0
    is_law: bool = False
    category: str | None = None
    keyword: str | None = None


@dataclass(slots=True)
class Measure:
    """A sanction: a restriction or a warning."""

    at: datetime
    kind: str
    target: tuple[str, str]
    content: str
    rule: Cited
    # None if it was decided elsewhere.
    decided_by: str | None = None
    automated: bool = False
    # Whether software found it, whoever decided.
    detected: bool = False
    source: str | None = None
    # Its case's.
    category: str | None = None
    case_opened_at: datetime | None = None
    # The notice that it was taken on.
    notice: "Request | None" = None
    follows_complaint: bool = False
    undone: bool = False
    overturned: bool = False


@dataclass(slots=True)
class Request:
    """A report, a notice or an order."""

    at: datetime
    # A report's source, or an order's kind.
    kind: str
    category: str | None
    country: str | None = None
    # When a restriction followed it, or an order for information was answered.
    effect_at: datetime | None = None
    closed_by_software: bool = False


@dataclass(slots=True)
class Case:
    opened_at: datetime
    content: str | None = None
    # Its notices and its orders to act.
    requests: list[Request] = field(default_factory=list)
    first_decided_at: datetime | None = None
    reopened_on_appeal: bool = False
    reported_by_automation: bool = False


@dataclass(slots=True)
class Complaint:
    at: datetime
    # The kind of the measure, or the source of the report that led to none.
    against: str | None
    decided_at: datetime | None = None
    overturned: bool = False


class History:
    """All years, up to a position: a decision in one year can be contested in the next."""

    def __init__(self, tree_size: int) -> None:
        self.measures: dict[str, Measure] = {}
        self.reports: dict[str, Request] = {}
        self.orders: dict[str, Request] = {}
        self.cases: dict[str, Case] = {}
        self.complaints: dict[str, Complaint] = {}
        # By year, the version of its report that has the latest texts.
        self.text_versions: dict[str, int] = {}
        self._rules: defaultdict[str, list[Cited]] = defaultdict(list)
        # Restores and unlocks by id: what each lifts, on which target, and when.
        self._lifts: dict[str, tuple[str, tuple[str, str], datetime]] = {}
        steps: dict[Any, Callable[[StoredEvent, Any, datetime], None]] = {
            events.RuleSaved: self._rule_saved,
            events.ReportCreated: self._reported,
            events.OrderReceived: self._ordered,
            events.OrderAmended: self._order_amended,
            events.OrderCompleted: self._order_answered,
            events.CaseOpened: self._case_opened,
            events.CaseResolved: self._case_resolved,
            events.CaseReopened: self._case_reopened,
            events.CaseMerged: self._case_merged,
            events.ActionTaken: self._decided,
            events.UserSuspended: self._decided,
            events.ActionTakenElsewhere: self._decided_elsewhere,
            events.SuspendedElsewhere: self._decided_elsewhere,
            events.ActionReversed: self._undone,
            events.SuspensionRevoked: self._undone,
            events.UnsuspendedElsewhere: self._undone,
            events.AppealFiled: self._appealed,
            events.AppealUpheld: self._appeal_decided,
            events.AppealOverturned: self._appeal_decided,
            YearlyReportWritten: self._texts_written,
        }
        for event, data in reading.impersonal(steps, tree_size):
            steps[type(data)](event, data, times.effective(event.occurred_at, event.created_at))
        self._apply_lifts()

    def _rule_saved(self, event: StoredEvent, new: events.RuleSaved, at: datetime) -> None:
        rule = Cited(
            event.aggregate_id, event.aggregate_version, new.ground == Rule.Ground.LAW, new.category, new.keyword
        )
        self._rules[rule.id].append(rule)

    def _cited(self, rule_id: str, version: int | None = None) -> Cited:
        """Without a version, the latest so far."""
        saved = reversed(self._rules.get(rule_id, ()))
        return next((one for one in saved if version is None or one.version <= version), Cited(rule_id))

    def _case(self, case_id: str, at: datetime) -> Case:
        """A report is logged just before the case that it opens."""
        if (case := self.cases.get(case_id)) is None:
            case = self.cases[case_id] = Case(at)
        return case

    def _reported(self, event: StoredEvent, new: events.ReportCreated, at: datetime) -> None:
        if is_automation(new.reporter_id):
            self._case(str(new.case_id), at).reported_by_automation = True
            return
        report = self.reports[event.aggregate_id] = Request(at, new.source, new.category)
        if new.case_id and new.source in NOTICE_SOURCES:
            self._case(new.case_id, at).requests.append(report)

    def _ordered(self, event: StoredEvent, new: events.OrderReceived, at: datetime) -> None:
        order = self.orders[event.aggregate_id] = Request(at, new.kind, new.category, new.country)
        if new.kind == "act":
            self._case(new.case_id, at).requests.append(order)

    def _order_amended(self, event: StoredEvent, new: events.OrderAmended, at: datetime) -> None:
        if order := self.orders.get(event.aggregate_id):
            order.category = new.category

    def _order_answered(self, event: StoredEvent, new: events.OrderCompleted, at: datetime) -> None:
        # An order to act that is answered with no restriction was refused.
        if (order := self.orders.get(event.aggregate_id)) and order.kind != "act":
            order.effect_at = at

    def _case_opened(self, event: StoredEvent, new: events.CaseOpened, at: datetime) -> None:
        self._case(event.aggregate_id, at).content = _noun(new.target_type, new.target_kind)

    def _case_resolved(self, event: StoredEvent, new: events.CaseResolved, at: datetime) -> None:
        case = self._case(event.aggregate_id, at)
        case.first_decided_at = case.first_decided_at or at
        taken = [self.measures[one] for one in new.decision_ids if one in self.measures]
        for request in case.requests:
            request.closed_by_software = all(one.automated for one in taken) if taken else new.automated

    def _case_reopened(self, event: StoredEvent, new: events.CaseReopened, at: datetime) -> None:
        self._case(event.aggregate_id, at).reopened_on_appeal = bool(new.appeal_id)

    def _case_merged(self, event: StoredEvent, new: events.CaseMerged, at: datetime) -> None:
        kept, merged = self._case(new.into_case_id, at), self._case(event.aggregate_id, at)
        kept.requests += merged.requests
        kept.reported_by_automation |= merged.reported_by_automation

    def _decided(self, event: StoredEvent, new: events.ActionTaken | events.UserSuspended, at: datetime) -> None:
        if not (measure := self._measure(event, new, at, self._cited(new.rule, new.rule_version))):
            return
        measure.decided_by, measure.automated = event.actor_id or event.recorded_by, new.automated
        measure.source, measure.category = new.source, new.category
        case = self._case(new.case_id, at) if new.case_id else None
        measure.detected = found_by_software(new, event.actor_id, reported=bool(case and case.reported_by_automation))
        if not case:
            return
        measure.case_opened_at, measure.content = case.opened_at, case.content or measure.content
        measure.follows_complaint = case.reopened_on_appeal
        if new.source in NOTICE_SOURCES:
            measure.notice = next((one for one in case.requests if one.kind == new.source), None)
        if measure.kind in RESTRICTIONS:
            for request in case.requests:
                request.effect_at = request.effect_at or at

    def _decided_elsewhere(self, event: StoredEvent, new: events.DecidedElsewhere, at: datetime) -> None:
        # Any other label is the platform's own, and may not be fit to publish.
        label = new.rule if new.rule and (new.rule in self._rules or new.rule == GENERAL.id) else ""
        self._measure(event, new, new.decided_at, self._cited(label))

    def _measure(self, event: StoredEvent, new: Any, at: datetime, rule: Cited) -> Measure | None:
        kind = getattr(new, "action", "suspend")
        target = ("user", new.user_id) if kind == "suspend" else (new.target_type, new.target_id)
        if kind in LIFTED_BY.values():
            self._lifts[event.aggregate_id] = (kind, target, at)
        if kind not in RESTRICTIONS and kind != "warn":
            return None
        content = _noun(target[0], getattr(new, "target_kind", None))
        measure = self.measures[event.aggregate_id] = Measure(at, kind, target, content, rule)
        return measure

    def _undone(self, event: StoredEvent, new: Any, at: datetime) -> None:
        self._lifts.pop(event.aggregate_id, None)
        if measure := self.measures.get(event.aggregate_id):
            measure.undone = True
            measure.overturned = measure.overturned or bool(getattr(new, "appeal_id", None))

    def _apply_lifts(self) -> None:
        latest = {(kind, target): at for kind, target, at in sorted(self._lifts.values(), key=lambda lift: lift[2])}
        for measure in self.measures.values():
            lifted_at = latest.get((LIFTED_BY.get(measure.kind, ""), measure.target))
            measure.undone = measure.undone or bool(lifted_at and lifted_at >= measure.at)

    def _appealed(self, event: StoredEvent, new: events.AppealFiled, at: datetime) -> None:
        contested = self.measures.get(new.decision_id) or self.reports.get(new.decision_id)
        self.complaints[event.aggregate_id] = Complaint(at, contested.kind if contested else None)

    def _appeal_decided(self, event: StoredEvent, new: events.AppealStep, at: datetime) -> None:
        if complaint := self.complaints.get(event.aggregate_id):
            complaint.decided_at, complaint.overturned = at, isinstance(new, events.AppealOverturned)

    def _texts_written(self, event: StoredEvent, new: YearlyReportWritten, at: datetime) -> None:
        self.text_versions[event.aggregate_id] = event.aggregate_version


def _noun(target_type: str, kind: str | None) -> str:
    return noun_for(kind) if kind else registry.noun(target_type)
