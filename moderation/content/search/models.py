from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import models
from django.db.models import Q

from ledger import access
from ledger.aggregates import Aggregate, Fact
from moderation.content.events import POST, THREAD
from moderation.content.search import events


class Document(models.Model):
    """The words of a thread or a post, or of one part of a long one. It is not state: a rebuild makes it again.

    In `words`, a thread's title has weight A and a post's body B. A post also has its thread's title, as D.
    """

    personal_fields = ("words",)

    pk = models.CompositePrimaryKey("stream", "part")
    stream = models.BinaryField()
    part = models.SmallIntegerField()
    aggregate_type = models.TextField()
    created_at = models.DateTimeField()
    thread_stream = models.BinaryField()
    # The version of the thread that the title, the category and `concealed` were copied from.
    thread_version = models.IntegerField()
    category_id = models.TextField(null=True)
    # It, or its thread, is hidden or deleted.
    concealed = models.BooleanField()
    words = SearchVectorField()

    class Meta:
        indexes = [
            GinIndex(fields=["words"], condition=Q(aggregate_type=THREAD), name="search_thread_words"),
            GinIndex(fields=["words"], condition=Q(aggregate_type=POST), name="search_post_words"),
            GinIndex(fields=["words"], condition=~Q(aggregate_type__in=[THREAD, POST]), name="search_other_words"),
            models.Index(fields=["aggregate_type", "created_at", "stream"], name="search_document_newest"),
            models.Index(fields=["thread_stream", "stream"], name="search_document_thread"),
            models.Index(fields=["category_id"], name="search_document_category"),
        ]


class Rebuild(Aggregate):
    aggregate_type = events.REBUILD
    readers = (access.OPERATOR,)

    class Status(models.TextChoices):
        RUNNING = "running"
        COMPLETED = "completed"

    status = models.TextField(choices=Status.choices, default=Status.RUNNING)
    entity_type = models.TextField("scope")
    step = models.IntegerField("batches", default=0)
    threads = models.IntegerField(default=0)
    posts = models.IntegerField(default=0)
    others = models.IntegerField("other content", default=0)

    class Meta(Aggregate.Meta):
        verbose_name = "search rebuild"
        indexes = [models.Index(fields=["-created_at", "-id"], name="search_rebuild_newest")]

    def apply(self, event: Fact) -> None:
        step = event.data
        self.entity_type, self.step = step.entity_type, step.step
        self.threads, self.posts = step.totals.get(THREAD, 0), step.totals.get(POST, 0)
        self.others = sum(step.totals.values()) - self.threads - self.posts
        if isinstance(step, events.RebuildCompleted):
            self.status = self.Status.COMPLETED.value
