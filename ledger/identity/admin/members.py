from django.contrib import admin

from ledger.admin.lists import AggregateAdmin
from ledger.admin.navigation import Entry
from ledger.identity.models import Member


@admin.register(Member)
class MemberAdmin(AggregateAdmin):
    sidebar = Entry("Community", "Members", "group", 30)
    list_display = ("name", "id", "status", "created_at", "version")
    references = {"merged_into": "user"}
    member_search_fields = ("id",)
    search_help_text = "A member's id or name"

    @admin.display(description="Member")
    def name(self, member: Member) -> str:
        return member.username or ("(erased)" if member.has_begun else "(never registered)")

    @admin.display(description="Status")
    def status(self, member: Member) -> str | None:
        marks = {"merged": member.merged_into, "closed": member.deleted, "profile hidden": member.hidden}
        return ", ".join(mark for mark, is_set in marks.items() if is_set) or None
