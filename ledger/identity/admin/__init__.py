from ledger.identity.admin import account, audit, members, roles, staff, tokens

__all__ = ["account", "audit", "members", "roles", "staff", "tokens"]
