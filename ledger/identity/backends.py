from typing import Any

from django.contrib.auth.backends import BaseBackend

from ledger import entities
from ledger.errors import Invalid, RateLimited
from ledger.identity import logins
from ledger.identity.models import Staff


class StaffBackend(BaseBackend):
    def authenticate(
        self, request: Any, username: str | None = None, password: str | None = None, **credentials: Any
    ) -> Staff | None:
        """For Django's `authenticate`. A password is not enough for an account with two-step login."""
        if username is None or password is None:
            return None
        try:
            visitor = logins.Visitor.of(request) if request else logins.Visitor()
            staff = logins.check_password(visitor, username, password)
        except (Invalid, RateLimited):
            return None
        return None if staff.secret.totp_key else staff

    def get_user(self, user_id: Any) -> Staff | None:
        staff = entities.find(Staff, user_id)
        return staff if staff and staff.is_active else None
