from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import transaction

from ledger.cli.base import LedgerCommand
from ledger.identity import accounts, logins, rate_limits, services


class Command(LedgerCommand):
    help = "Let somebody who is locked out back in: print a new password, and lift their lockout."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--totp", action="store_true", help="also turn their two-step login off")

    def handle(self, *, username: str, totp: bool, **options: Any) -> None:
        staff, password = accounts.get(username), services.new_password()
        if not staff.is_active:
            raise CommandError("The account is deactivated. An owner can reactivate it in the admin.")
        with transaction.atomic():
            services.reset_password(staff_id=staff.id, password=password)
            if totp and staff.totp_enabled:
                services.reset_totp(staff_id=staff.id)
            # Nothing says which address is theirs.
            rate_limits.clear_all(logins.BY_ADDRESS)
        self.stdout.write(f"Login:    {staff}\nPassword: {password}   (shown only this once)")
        if staff.totp_enabled:
            self.stdout.write("Two-step login is off." if totp else "Two-step login is still on; --totp turns it off.")
