"""Members, staff, roles and tokens. Their secrets are in tables of their own, which replay leaves alone."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.hashers import check_password, make_password
from django.contrib.auth.models import Group
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import HashIndex
from django.db import models
from django.db.models.functions import Upper
from django.utils import timezone

from ledger import access, entities
from ledger.aggregates import Aggregate, Content, Fact, Lookup, StateQuerySet
from ledger.db import locks
from ledger.identity import events, groups

# Every active account holds it, whatever its roles.
OWN_ACCOUNT = access.permission("identity.own_account", "Set up one's own login")


class Member(Aggregate):
    aggregate_type = events.USER
    readers = (access.PLATFORM, access.MODERATOR, access.PRIVACY_OFFICER)
    personal_fields = ("username", "email", "display_name", "bio", "url")
    internal_fields = tuple(f"{name}_changed_at" for name in events.Profile.__struct_fields__)
    content = Content(text="username", author="id", flags={"hidden": (events.ProfileHidden, events.ProfileRestored)})
    in_merge = Lookup["Member"]("id", "merged_into", either=True)
    username = models.TextField(null=True)
    email = models.TextField(null=True)
    display_name = models.TextField(null=True)
    bio = models.TextField(null=True)
    url = models.TextField("web address", null=True)
    language = models.TextField(null=True)
    hidden = models.BooleanField("profile hidden", default=False)
    deleted = models.BooleanField("account closed", default=False)
    merged_into = models.TextField(null=True)
    username_changed_at = models.DateTimeField(null=True)
    email_changed_at = models.DateTimeField(null=True)
    display_name_changed_at = models.DateTimeField(null=True)
    bio_changed_at = models.DateTimeField(null=True)
    url_changed_at = models.DateTimeField(null=True)
    language_changed_at = models.DateTimeField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["-created_at", "-id"], name="identity_member_newest"),
            # For `@name`. A hash, because a name can be longer than a B-tree takes.
            HashIndex(Upper("username"), name="identity_member_name"),
            HashIndex(fields=["url"], name="identity_member_url"),
        ]

    def __str__(self) -> str:
        return self.username or self.id

    @property
    def has_begun(self) -> bool:
        """An account can be merged or closed that the ledger knew only by id."""
        return self.username_changed_at is not None

    def content_texts(self) -> dict[str, str]:
        return {name: text for name in ("username", "display_name", "bio") if (text := getattr(self, name))}

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.Profile():
                self.set_given(event, *events.Profile.__struct_fields__)
            case events.UserMerged(into_user_id=into_user_id):
                self.merged_into = self.merged_into or into_user_id
            case events.UserDeleted():
                self.deleted = True
            case events.ProfileHidden():
                self.hidden = True
            case events.ProfileRestored():
                self.hidden = False

    def guards(self) -> Iterable[locks.Guard]:
        return [locks.member(each) for each in (self.id, self.merged_into) if each]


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
    totp_enabled = models.BooleanField("two-step login", default=False)
    time_zone = models.TextField(default="UTC")

    objects: ClassVar[StaffManager] = StaffManager()

    class Meta(Aggregate.Meta):
        verbose_name = "staff account"

    def __str__(self) -> str:
        return self.username or self.id

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.StaffCreated(username=username):
                self.username = username
            case events.StaffDeactivated():
                self.is_active = False
            case events.StaffReactivated():
                self.is_active = True
            case events.TotpEnabled():
                self.totp_enabled = True
            case events.TotpDisabled():
                self.totp_enabled = False
            case events.TimeZoneSet(time_zone=time_zone):
                self.time_zone = time_zone
            case events.StaffErased():
                self.totp_enabled, self.time_zone = False, "UTC"

    def guards(self) -> Iterable[locks.Guard]:
        return [locks.member(self.id)]

    @cached_property
    def secret(self) -> "StaffSecret":
        return StaffSecret.objects.filter(staff_id=self.id).first() or StaffSecret(staff_id=self.id)

    @cached_property
    def password(self) -> str:  # type: ignore[override]
        return self.secret.password

    @property
    def last_login(self) -> datetime | None:  # type: ignore[override]
        return self.secret.last_login

    def check_password(self, raw_password: str | None) -> bool:
        return check_password(raw_password, self.password, self._strengthen_hash)

    def _strengthen_hash(self, raw_password: str) -> None:
        stored = StaffSecret.objects.filter(staff_id=self.id, password=self.password)
        self.password = make_password(raw_password)
        stored.update(password=self.password)

    @cached_property
    def roles(self) -> list[str]:
        return sorted(binding.role for binding in entities.where(RoleBinding.of_staff, [self.id]))

    @cached_property
    def permissions(self) -> set[str]:
        return {OWN_ACCOUNT}.union(*map(permissions_of, self.roles)) if self.is_active else set()

    @property
    def groups(self) -> models.QuerySet[Group]:
        return Group.objects.filter(name__in=self.roles)

    def get_all_permissions(self, obj: Any = None) -> set[str]:
        return set(self.permissions)

    def has_perm(self, perm: str, obj: Any = None) -> bool:
        return perm in self.permissions

    def has_perms(self, perm_list: Iterable[str], obj: Any = None) -> bool:
        return self.permissions.issuperset(perm_list)

    def has_module_perms(self, app_label: str) -> bool:
        return any(name.startswith(f"{app_label}.") for name in self.permissions)


class Role(Aggregate):
    """A role that this installation defined. Its id is its name. The built-in ones are in `ledger.access`."""

    aggregate_type = events.ROLE
    personal_fields = ("description",)

    description = models.TextField(null=True)
    permissions = ArrayField(models.TextField(), default=list)
    retired = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.id

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.RoleDefined() | events.RoleChanged():
                self.permissions, self.description = event.data.permissions, event.data.description
                self.retired = False
            case events.RoleRetired():
                self.permissions, self.retired = [], True

    @classmethod
    def after_store(cls, states: list[Self]) -> None:
        groups.mirror({role.id: role.permissions for role in states if not role.retired})
        groups.remove([role.id for role in states if role.retired])


class RoleBinding(Aggregate):
    aggregate_type = events.BINDING
    of_staff = Lookup["RoleBinding"]("staff_id", when=lambda binding: binding.active)
    of_role = Lookup["RoleBinding"]("role", when=lambda binding: binding.active)
    staff_id = models.TextField("staff account", db_index=True)
    role = models.TextField()
    active = models.BooleanField(default=True)

    def __str__(self) -> str:
        return f"Role {self.role}"

    @staticmethod
    def id_for(staff_id: str, role: str) -> str:
        return f"{staff_id}:{role}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.RoleBound(staff_id=staff_id, role=role):
                self.staff_id, self.role, self.active = staff_id, role, True
            case events.RoleUnbound():
                self.active = False

    @classmethod
    def after_store(cls, states: list[Self]) -> None:
        # Built-in roles have no events of their own for a replay to rebuild their groups from.
        groups.mirror({state.role: access.held_by_role[state.role] for state in states if state.role in access.ROLES})


class Token(Aggregate):
    """A bearer token with one role. Its id starts with `token:`."""

    aggregate_type = events.TOKEN
    is_authenticated = True
    of_role = Lookup["Token"]("role")
    name = models.TextField()
    role = models.TextField()
    expires_at = models.DateTimeField("expires", null=True)
    revoked = models.BooleanField(default=False)
    issued_by = models.TextField(null=True)

    class Meta(Aggregate.Meta):
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.TokenCreated(name=name, role=role, expires_at=expires_at):
                self.name, self.role, self.expires_at, self.issued_by = name, role, expires_at, event.actor_id
            case events.TokenRevoked():
                self.revoked = True

    @property
    def roles(self) -> list[str]:
        return [self.role]

    @cached_property
    def permissions(self) -> set[str]:
        return permissions_of(self.role)

    def works_at(self, moment: datetime) -> bool:
        return not self.revoked and (self.expires_at is None or moment < self.expires_at)

    def status_at(self, moment: datetime) -> str:
        return "revoked" if self.revoked else "active" if self.works_at(moment) else "expired"

    def has_perm(self, perm: str) -> bool:
        return self.works_at(timezone.now()) and perm in self.permissions


class StaffSecret(models.Model):
    personal_fields = ("password", "totp_key")

    staff_id = models.TextField(primary_key=True)
    # No password matches "!".
    password = models.TextField(default="!")
    last_login = models.DateTimeField(null=True)
    # Encrypted under the account's data key.
    totp_key = models.TextField(null=True)
    # The time step of the last code that was accepted. No code works twice.
    totp_step = models.BigIntegerField(default=0)


class TokenSecret(models.Model):
    """The SHA-256 of a token. A token is 256 random bits, so a slow hash would add nothing."""

    digest = models.BinaryField(primary_key=True)
    token_id = models.TextField()


class RateWindow(models.Model):
    """The attempts of one subject, which is known only by a keyed hash."""

    key = models.BinaryField(primary_key=True)
    scope = models.TextField()
    hits = models.IntegerField()
    ends_at = models.DateTimeField()


class DailySalt(models.Model):
    """Hides one day's network addresses. Once it is deleted, nobody can test a guess at them."""

    day = models.DateField(primary_key=True)
    salt = models.TextField()


def permissions_of(role: str) -> set[str]:
    if role in access.ROLES:
        return access.held_by_role[role]
    defined = entities.find(Role, role)
    return set(defined.permissions if defined else ())
