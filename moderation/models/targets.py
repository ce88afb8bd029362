from django.db import models

from ledger import registry
from ledger.identity.events import USER
from moderation.content.models import noun_for


class AboutTarget(models.Model):
    target_type = models.TextField()
    target_id = models.TextField("target")
    target_kind = models.TextField("kind of item", null=True)

    class Meta:
        abstract = True

    @property
    def target(self) -> tuple[str, str]:
        return self.target_type, self.target_id

    @property
    def target_noun(self) -> str:
        return noun_for(self.target_kind) if self.target_kind else registry.noun(self.target_type)

    @property
    def object_noun(self) -> str:
        """What a hide acts on. Of a member, that is only their profile."""
        return "profile" if self.target_type == USER else self.target_noun
