from django.contrib import admin

from ledger.admin import navigation
from ledger.admin.lists import AggregateAdmin
from ledger.identity.models import Member

navigation.link(
    "Community",
    "Members",
    icon="group",
    url_name="admin:identity_member_changelist",
    permission="identity.view_member",
    order=30,
)


@admin.register(Member)
class MemberAdmin(AggregateAdmin):
    list_display = ("name", "id", "created_at", "version")
    search_fields = ("id__exact", "username__iexact")
    search_help_text = "A member's id or name"

    @admin.display(description="Member")
    def name(self, member: Member) -> str:
        return member.username or "(erased)"
