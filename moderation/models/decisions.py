"""What moderators decide, the rules that they cite, and members' appeals."""

from collections.abc import Iterable
from datetime import datetime

from django.db import models
from django.db.models import Q

from ledger import access, registry
from ledger.aggregates import Aggregate, Fact, Lookup
from ledger.db import locks
from ledger.identity.events import USER
from moderation import events, reasons
from moderation.models.targets import AboutTarget

READERS = (access.PLATFORM, access.MODERATOR)
NOT_ENDED = Q(revoked_at=None, expiry_recorded=False)
EXTERNAL = Q(external_id__isnull=False)


class Rule(Aggregate):
    """Its id is a short name that an operator chooses, such as `spam`."""

    aggregate_type = events.RULE
    readers = (*READERS, access.OPERATOR)
    personal_fields = ("title", "text", "reference")

    class Ground(models.TextChoices):
        TERMS = "terms", "The community's terms"
        LAW = "law", "The law"

    title = models.TextField(null=True)
    text = models.TextField(null=True)
    ground = models.TextField(choices=Ground)
    reference = models.TextField(null=True)
    category = models.TextField(null=True)
    keyword = models.TextField(null=True)
    retired = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.title or self.id

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.RuleSaved(title=title, text=text, ground=ground, reference=reference):
                self.title, self.text, self.ground, self.reference, self.retired = title, text, ground, reference, False
                self.category, self.keyword = event.data.category, event.data.keyword
            case events.RuleRetired():
                self.retired = True


class Decision(Aggregate):
    """What an action and a suspension share, and a statement of reasons is made from."""

    readers = READERS

    user_id = models.TextField("member", null=True)
    reason = models.TextField(null=True)
    rule = models.TextField()
    rule_version = models.IntegerField()
    automated = models.BooleanField(default=False)
    case_id = models.TextField("case", null=True)
    batch_id = models.TextField("bulk action", null=True)
    decided_by = models.TextField(null=True)
    # Those of its case, when it was taken.
    source = models.TextField(null=True)
    category = models.TextField(null=True)
    # Set if it was decided elsewhere. Its `rule` is then the platform's own label, or empty.
    external_id = models.TextField(null=True)
    external_decided_at = models.DateTimeField("decided elsewhere", null=True)
    external_decided_by = models.TextField("decided elsewhere by", null=True)

    class Meta(Aggregate.Meta):
        abstract = True

    @property
    def basis(self) -> str:
        """For lists: the rule, and whether it was decided elsewhere."""
        return ", ".join(filter(None, (self.rule, self.external_id and "decided elsewhere")))

    def _decided_elsewhere(self, new: events.ActionTakenElsewhere | events.SuspendedElsewhere) -> None:
        self.user_id, self.reason, self.rule, self.rule_version = new.user_id, new.reason, new.rule or "", 0
        self.external_id, self.external_decided_at = new.external_id, new.decided_at
        self.external_decided_by = new.external_decided_by

    def _decided(self, event: Fact) -> None:
        new = event.data
        self.user_id, self.reason, self.rule, self.rule_version = new.user_id, new.reason, new.rule, new.rule_version
        self.automated, self.case_id, self.decided_by = new.automated, new.case_id, event.actor_id
        self.batch_id, self.source, self.category = new.batch_id, new.source, new.category


class Action(AboutTarget, Decision):
    aggregate_type = events.ACTION
    personal_fields = ("reason", "reversal_reason", "external_decided_by")
    by_external_id = Lookup["Action"]("external_id")
    external_on_content = Lookup["Action"]("user_id", when=lambda one: one.external_id and one.target_type != USER)
    on_target = Lookup["Action"]("target_type", "target_id")
    in_case = Lookup["Action"]("case_id")
    in_batch = Lookup["Action"]("batch_id")

    class Kind(models.TextChoices):
        HIDE = "hide"
        RESTORE = "restore"
        LOCK = "lock"
        UNLOCK = "unlock"
        WARN = "warn"

    class Status(models.TextChoices):
        ACTIVE = "active"
        REVERSED = "reversed"

    # Taken by muting a reporter, and not like the others.
    MUTE = "mute"
    # The kinds that count against a member.
    SANCTIONS = (Kind.HIDE, Kind.LOCK, Kind.WARN, MUTE)
    # Only decided elsewhere. A moderator here revokes one suspension, while this ends all that were running.
    UNSUSPEND = "unsuspend"

    action = models.TextField(choices=[*Kind.choices, (MUTE, "Mute"), (UNSUSPEND, "Unsuspend")])
    status = models.TextField(choices=Status)
    target_version = models.IntegerField()
    own_target = models.BooleanField("the member's own", default=True)
    valid_to = models.DateTimeField("until", null=True)
    reversed_at = models.DateTimeField("reversed", null=True)
    reversal_reason = models.TextField(null=True)

    class Meta(Decision.Meta):
        indexes = [
            models.Index(fields=["target_id", "id"], name="action_target"),
            models.Index(fields=["user_id", "id"], name="action_member"),
            models.Index(fields=["case_id"], condition=Q(case_id__isnull=False), name="action_case"),
            models.Index(fields=["batch_id"], condition=Q(batch_id__isnull=False), name="action_batch"),
            models.Index(fields=["id"], condition=EXTERNAL, name="action_external"),
        ]

    @property
    def is_sanction(self) -> bool:
        return self.action in self.SANCTIONS

    def __str__(self) -> str:
        if self.user_id and self.action in (self.Kind.WARN, self.MUTE, self.UNSUSPEND):
            return f"{self.action.capitalize()} member {self.user_id}"
        whose = "the profile of " if self.target_type == USER else ""
        return f"{self.action.capitalize()} {whose}{self.target_noun} {self.target_id}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.ActionTaken() as new:
                self._decided(event)
                self.action, self.status, self.own_target = new.action, self.Status.ACTIVE.value, new.own_target
                self.target_type, self.target_id = new.target_type, new.target_id
                self.target_version, self.target_kind, self.valid_to = new.target_version, new.target_kind, new.valid_to
                self.reason = reasons.SENTENCES.get(new.reason_code or "", new.reason)
            case events.ActionTakenElsewhere() as new:
                self._decided_elsewhere(new)
                self.action, self.status = new.action, self.Status.ACTIVE.value
                self.target_type, self.target_id, self.target_version = new.target_type, new.target_id, 0
                self.target_kind = new.target_kind
            case events.ActionAttributed() as new:
                self.user_id, self.reason, self.external_decided_by = new.user_id, new.reason, new.external_decided_by
                self.target_kind = new.target_kind
            case events.ActionReversed(reason=reason):
                self.status = self.Status.REVERSED.value
                self.reversed_at, self.reversal_reason = event.occurred_at, reason


class Batch(Aggregate):
    aggregate_type = events.BATCH
    readers = (access.MODERATOR,)

    action = models.TextField(choices=Action.Kind)
    status = models.TextField(choices=Action.Status)
    target_type = models.TextField()
    applied = models.IntegerField()
    skipped = models.JSONField()
    user_id = models.TextField("member", null=True)
    decided_by = models.TextField(null=True)

    class Meta(Aggregate.Meta):
        verbose_name = "bulk action"

    def __str__(self) -> str:
        if self.user_id:
            return f"Remove the spam of member {self.user_id}"
        noun = registry.noun(self.target_type)
        return f"{self.action.capitalize()} {self.applied} {noun}{'' if self.applied == 1 else 's'}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.BatchApplied(action=action, target_type=target_type, applied=applied, skipped=skipped):
                self.action, self.target_type, self.applied, self.skipped = action, target_type, applied, skipped
                self.status, self.decided_by, self.user_id = (
                    Action.Status.ACTIVE.value,
                    event.actor_id,
                    event.data.user_id,
                )
            case events.BatchReversed():
                self.status = Action.Status.REVERSED.value


class Suspension(Decision):
    aggregate_type = events.SUSPENSION
    personal_fields = ("reason", "revocation_reason", "external_decided_by")
    by_external_id = Lookup["Suspension"]("external_id")
    of_member = Lookup["Suspension"]("user_id")
    in_case = Lookup["Suspension"]("case_id")
    in_batch = Lookup["Suspension"]("batch_id")
    # It reads as an action on its member, so that callers need not ask which of the two they have.
    action, target_type, target_kind = "suspend", USER, None
    own_target = is_sanction = True

    class Status(models.TextChoices):
        ACTIVE = "active"
        EXPIRED = "expired"
        REVOKED = "revoked"

    user_id = models.TextField("member")
    valid_from = models.DateTimeField()
    valid_to = models.DateTimeField(null=True)
    expiry_recorded = models.BooleanField(default=False)
    revoked_at = models.DateTimeField("revoked", null=True)
    revocation_reason = models.TextField(null=True)

    class Meta(Decision.Meta):
        indexes = [
            models.Index(fields=["user_id", "id"], name="suspension_member"),
            models.Index(fields=["valid_to"], condition=NOT_ENDED, name="suspension_running"),
            models.Index(fields=["case_id"], condition=Q(case_id__isnull=False), name="suspension_case"),
            models.Index(fields=["id"], condition=EXTERNAL, name="suspension_external"),
        ]

    @property
    def target(self) -> tuple[str, str]:
        return USER, self.user_id

    def __str__(self) -> str:
        return f"Suspend member {self.user_id}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.UserSuspended(valid_from=valid_from, valid_to=valid_to):
                self._decided(event)
                self.valid_from, self.valid_to = valid_from, valid_to
            case events.SuspendedElsewhere() as new:
                self._decided_elsewhere(new)
                # The platform ends its own suspension, so it gets no `user.suspension_expired` to act on.
                self.valid_from, self.valid_to, self.expiry_recorded = event.effective_at, new.valid_to, True
            case events.UnsuspendedElsewhere(ended_at=ended_at):
                self.revoked_at = ended_at
            case events.SuspensionRevoked(reason=reason):
                self.revoked_at, self.revocation_reason = event.occurred_at, reason
            case events.SuspensionExpired():
                self.expiry_recorded = True

    def guards(self) -> Iterable[locks.Guard]:
        return [locks.member(self.user_id)]

    def covers(self, moment: datetime) -> bool:
        return self.valid_from <= moment and self.status_at(moment) == self.Status.ACTIVE

    def status_at(self, moment: datetime) -> str:
        if self.revoked_at and self.revoked_at <= moment:
            return self.Status.REVOKED.value
        return (self.Status.EXPIRED if self.valid_to and self.valid_to <= moment else self.Status.ACTIVE).value


class Appeal(Aggregate):
    aggregate_type = events.APPEAL
    readers = READERS
    personal_fields = ("statement", "reason")
    against = Lookup["Appeal"]("decision_id")

    class Status(models.TextChoices):
        PENDING = "pending"
        UPHELD = "upheld"
        OVERTURNED = "overturned"

    status = models.TextField(choices=Status)
    decision_type = models.TextField()
    decision_id = models.TextField("decision")
    appellant_id = models.TextField("appellant")
    statement = models.TextField(null=True)
    reason = models.TextField(null=True)
    decided_by = models.TextField(null=True)
    decided_at = models.DateTimeField("decided", null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["status", "id"], name="appeal_status"),
            models.Index(fields=["decision_id"], name="appeal_decision"),
            models.Index(fields=["appellant_id", "id"], name="appeal_appellant"),
        ]

    def __str__(self) -> str:
        return f"Appeal by member {self.appellant_id}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.AppealFiled() as new:
                self.decision_type, self.decision_id = new.decision_type, new.decision_id
                self.appellant_id, self.statement = new.appellant_id, new.statement
                self.status = self.Status.PENDING.value
            case events.AppealUpheld(reason=reason) | events.AppealOverturned(reason=reason):
                upheld = isinstance(event.data, events.AppealUpheld)
                self.status = (self.Status.UPHELD if upheld else self.Status.OVERTURNED).value
                self.reason = reasons.SENTENCES.get(getattr(event.data, "reason_code", ""), reason)
                self.decided_by, self.decided_at = event.actor_id, event.occurred_at
