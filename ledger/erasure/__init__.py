"""Erasing personal data by destroying its keys, and keeping it erased."""

from ledger.erasure.key_destruction import (
    DESTROYING_KEYS,
    close_member,
    destroy_keys,
    erased_among,
    is_member_erased,
    unless_erased,
)

__all__ = ["DESTROYING_KEYS", "close_member", "destroy_keys", "erased_among", "is_member_erased", "unless_erased"]
