"""Members, staff and tokens. Passwords and token hashes are in tables of their own, which replay leaves alone."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.hashers import check_password, make_password
from django.contrib.postgres.indexes import HashIndex
from django.db import models
from django.db.models.functions import Upper
from django.utils import timezone
from msgspec import UNSET

from ledger import access, locks
from ledger.aggregates import Aggregate, Fact, StateQuerySet
from ledger.identity import events


class Member(Aggregate):
    aggregate_type = events.USER
    readers = (access.PLATFORM, access.MODERATOR, access.PRIVACY_OFFICER)
    personal_fields = ("username", "email")

    username = models.TextField(null=True)
    email = models.TextField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["-created_at", "-id"], name="identity_member_newest"),
            # For `@name`. A hash, because a name can be longer than a B-tree takes.
            HashIndex(Upper("username"), name="identity_member_name"),
        ]

    def __str__(self) -> str:
        return self.username or self.id

    def apply(self, event: Fact) -> None:
        match event.data:
            case (
                events.UserRegistered(username=username, email=email)
                | events.UserUpdated(username=username, email=email)
            ):
                self.username = username
                if email is not UNSET:
                    self.email = email

    def guards(self) -> Iterable[locks.Guard]:
        return [locks.member(self.id)]


class StaffManager(models.Manager.from_queryset(StateQuerySet)):  # type: ignore[misc]
    def get_by_natural_key(self, username: str) -> "Staff":
        return self.get(username=username)


class Staff(Aggregate, AbstractBaseUser):
    """An account for the admin. Its id starts with `staff:` and never changes."""

    aggregate_type = events.STAFF
    personal_fields = ("username",)
    USERNAME_FIELD = "username"
    is_staff = True
    # Owners hold each permission by their role.
    is_superuser = False

    username = models.TextField(null=True, max_length=150, db_index=True)
    is_active = models.BooleanField("active", default=True)
    last_login = None

    objects: ClassVar[StaffManager] = StaffManager()

    class Meta(Aggregate.Meta):
        verbose_name = "staff account"

    def __str__(self) -> str:
        return self.username or self.id

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.StaffCreated(username=username):
                self.username = username

    @cached_property
    def password(self) -> str:  # type: ignore[override]
        return StaffSecret.objects.filter(staff_id=self.id).values_list("password", flat=True).first() or "!"

    def set_password(self, raw_password: str | None) -> None:
        self.password = make_password(raw_password)
        if self.id:
            StaffSecret.objects.update_or_create(staff_id=self.id, defaults={"password": self.password})

    def check_password(self, raw_password: str | None) -> bool:
        return check_password(raw_password, self.password, self.set_password)

    @cached_property
    def roles(self) -> list[str]:
        return list(RoleBinding.objects.filter(staff_id=self.id, active=True).values_list("role", flat=True))

    def has_perm(self, perm: str, obj: Any = None) -> bool:
        return self.is_active and any(perm in permissions_of(role) for role in self.roles)

    def has_module_perms(self, app_label: str) -> bool:
        return any(self.has_perm(name) for name in access.permissions if name.startswith(f"{app_label}."))


class RoleBinding(Aggregate):
    aggregate_type = events.BINDING

    staff_id = models.TextField(db_index=True)
    role = models.TextField()
    active = models.BooleanField(default=True)

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.RoleBound(staff_id=staff_id, role=role):
                self.staff_id, self.role, self.active = staff_id, role, True


class Token(Aggregate):
    """A bearer token with one role. Its id starts with `token:`."""

    aggregate_type = events.TOKEN
    is_authenticated = True

    name = models.TextField()
    role = models.TextField()
    expires_at = models.DateTimeField(null=True)
    revoked = models.BooleanField(default=False)

    class Meta(Aggregate.Meta):
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.TokenCreated(name=name, role=role, expires_at=expires_at):
                self.name, self.role, self.expires_at = name, role, expires_at
            case events.TokenRevoked():
                self.revoked = True

    def works_at(self, moment: datetime) -> bool:
        return not self.revoked and (self.expires_at is None or moment < self.expires_at)

    def has_perm(self, perm: str) -> bool:
        return self.works_at(timezone.now()) and perm in permissions_of(self.role)


class StaffSecret(models.Model):
    staff_id = models.TextField(primary_key=True)
    password = models.TextField()
    last_login = models.DateTimeField(null=True)


class TokenSecret(models.Model):
    """The SHA-256 of a token. A token is 256 random bits, so a slow hash would add nothing."""

    digest = models.BinaryField(primary_key=True)
    token_id = models.TextField()


class RateWindow(models.Model):
    """The attempts of one subject, which is known only by a keyed hash."""

    key = models.BinaryField(primary_key=True)
    hits = models.IntegerField()
    ends_at = models.DateTimeField()


def permissions_of(role: str) -> set[str]:
    return access.held_by_role.get(role, set())
