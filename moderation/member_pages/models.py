from django.contrib.postgres.indexes import HashIndex
from django.db import models
from django.db.models.functions import Upper
from msgspec.structs import asdict

from ledger import access
from ledger.aggregates import Aggregate, Fact, Lookup
from moderation.member_pages import events


class Copied(Aggregate):
    """Its columns are its events' fields."""

    class Meta(Aggregate.Meta):
        abstract = True

    def apply(self, event: Fact) -> None:
        for name, value in asdict(event.data).items():
            setattr(self, name, value)


class Notice(Copied):
    """What a notice has beyond its report, whose id it shares."""

    aggregate_type = events.NOTICE
    readers = (access.PLATFORM, access.MODERATOR)
    personal_fields = ("url", "name", "email")
    of_notifier = Lookup["Notice"]("notifier_id")

    url = models.TextField("web address", null=True)
    category = models.TextField()
    notifier_id = models.TextField("notifier")
    name = models.TextField(null=True)
    email = models.TextField("e-mail address", null=True)
    language = models.TextField()
    target_type = models.TextField()
    target_id = models.TextField("target")
    matched = models.BooleanField("the ledger knew the target")
    case_id = models.TextField("case")

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["target_id", "id"], name="notice_target"),
            models.Index(fields=["notifier_id"], name="notice_notifier"),
            HashIndex(fields=["url"], name="notice_url"),
            HashIndex(Upper("email"), name="notice_email"),
        ]


class PageLink(Copied):
    """Its id is a decision's or a report's, and its version is how often that one's link was replaced."""

    aggregate_type = events.PAGE_LINK
    readers = (access.PLATFORM, access.MODERATOR)


class MemberLink(Copied):
    aggregate_type = events.MEMBER_LINK
    readers = (access.PLATFORM,)

    user_id = models.TextField("member")
    expires_at = models.DateTimeField("expires")


class Wording(Copied):
    """A rule in one language. Its id is `RULE:LANGUAGE`."""

    aggregate_type = events.WORDING
    readers = (access.PLATFORM, access.MODERATOR, access.OPERATOR)
    personal_fields = ("title", "text")

    rule = models.TextField()
    rule_version = models.IntegerField()
    language = models.TextField()
    title = models.TextField(null=True)
    text = models.TextField(null=True)


class Message(Copied):
    """Each is an aggregate of its own, so that one which is being retried holds up no other."""

    aggregate_type = events.MESSAGE
    on_occasion = Lookup["Message"]("occasion")

    class Status(models.TextChoices):
        QUEUED = "queued"
        SENT = "sent"
        FAILED = "failed"

    status = models.TextField(choices=Status, default=Status.QUEUED.value)
    recipient_id = models.TextField("recipient")
    kind = models.TextField()
    occasion = models.TextField()
    carrier = models.TextField(null=True)
    about_type = models.TextField()
    about_id = models.TextField("about")
    cause = models.TextField(null=True)

    def apply(self, event: Fact) -> None:
        super().apply(event)
        match event.data:
            case events.MessageSent():
                self.status = self.Status.SENT.value
            case events.MessageFailed():
                self.status = self.Status.FAILED.value


class StaffAddress(Copied):
    """Its id is the staff account's."""

    aggregate_type = events.STAFF_ADDRESS
    personal_fields = ("email",)

    staff_id = models.TextField("staff account")
    email = models.TextField("e-mail address", null=True)

    class Meta(Aggregate.Meta):
        verbose_name_plural = "staff addresses"


class LinkKey(models.Model):
    """Signs members' links, and keys automations' hashes. Both must outlast a restore, as Django's key does not."""

    id = models.BooleanField(primary_key=True, default=True)
    secret = models.TextField()
