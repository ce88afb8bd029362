from django.contrib import admin

from ledger.admin.lists import AggregateAdmin
from ledger.admin.navigation import Entry
from ledger.identity.models import Member


@admin.register(Member)
class MemberAdmin(AggregateAdmin):
    sidebar = Entry("Community", "Members", "group", 30)
    list_display = ("name", "id", "created_at", "version")
    member_search_fields = ("id",)
    search_help_text = "A member's id or name"

    @admin.display(description="Member")
    def name(self, member: Member) -> str:
        return member.username or "(erased)"
