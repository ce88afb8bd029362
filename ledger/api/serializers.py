"""The core resources' shapes, for the OpenAPI schema. The recorder does the checking."""

from typing import Any

from rest_framework import serializers as s

from ledger.acts.inputs import OPTIONAL, IdField

WITHHELD = "The fields that are null because the content is private."


class NewEvent(s.Serializer[Any]):
    event_type = s.CharField(max_length=512)
    aggregate_type = s.CharField(max_length=512)
    aggregate_id = IdField()
    payload = s.DictField()
    actor_id = IdField(**OPTIONAL)
    occurred_at = s.DateTimeField(**OPTIONAL)
    idempotency_key = IdField(**OPTIONAL)
    expected_version = s.IntegerField(min_value=0, **OPTIONAL)
    correlation_id = IdField(**OPTIONAL)
    causation_id = IdField(**OPTIONAL)
    metadata = s.DictField(**OPTIONAL)
    schema_version = s.IntegerField(min_value=0, **OPTIONAL)
    fork_id = IdField(**OPTIONAL)
    subject_id = IdField(help_text="For your own types. The actor by default; null for nobody.", **OPTIONAL)
    observed = s.BooleanField(help_text="It has happened already, so no suspension or lock refuses it.", **OPTIONAL)


class Receipt(s.Serializer[Any]):
    event_id = s.UUIDField()
    aggregate_version = s.IntegerField()
    audit_hash = s.CharField()
    created_at = s.DateTimeField()
    signature = s.CharField()


class Event(s.Serializer[Any]):
    """An event that the reader may not see has only `position` and `audit_hash`."""

    position = s.IntegerField(allow_null=True)
    audit_hash = s.CharField()
    event_id = s.UUIDField(required=False)
    event_type = s.CharField(required=False)
    aggregate_type = s.CharField(required=False)
    aggregate_id = s.CharField(required=False)
    aggregate_version = s.IntegerField(required=False)
    fork_id = s.CharField(required=False)
    actor_id = s.CharField(**OPTIONAL)
    subject_id = s.CharField(**OPTIONAL)
    occurred_at = s.DateTimeField(required=False)
    created_at = s.DateTimeField(required=False)
    idempotency_key = s.CharField(**OPTIONAL)
    correlation_id = s.CharField(**OPTIONAL)
    causation_id = s.CharField(**OPTIONAL)
    schema_version = s.IntegerField(required=False)
    app_version = s.CharField(required=False)
    recorded_by = s.CharField(required=False)
    origin = s.DictField(**OPTIONAL)
    previous_hash = s.CharField(required=False)
    payload = s.DictField(**OPTIONAL)
    metadata = s.DictField(**OPTIONAL)
    erased = s.ListField(child=s.CharField(), required=False)
    withheld = s.ListField(child=s.CharField(), required=False, help_text=WITHHELD)


class EventPage(s.Serializer[Any]):
    results = Event(many=True)
    next = s.URLField(allow_null=True)


class Consistency(s.Serializer[Any]):
    hashes = s.ListField(child=s.CharField(), help_text="Base64.")


class Proof(Consistency):
    position = s.IntegerField()
    checkpoint = s.CharField()


class Entity(s.Serializer[Any]):
    version = s.IntegerField()
    state = s.DictField()
    withheld = s.ListField(child=s.CharField(), required=False, help_text=WITHHELD)
