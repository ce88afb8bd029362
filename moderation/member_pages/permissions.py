from ledger.access import MODERATOR, PLATFORM, permission

GIVE_NOTICE = permission("member_pages.give_notice", "Pass on anybody's notices", roles=[PLATFORM])
# Whoever has a link can appeal, export and ask for erasure in the member's name.
GET_LINKS = permission("member_pages.get_links", "Get the secret links to members' pages", roles=[PLATFORM])
REPLACE_LINKS = permission("member_pages.replace_links", "Replace a page's link", roles=[PLATFORM, MODERATOR])
READ_NOTICES = "member_pages.view_notice"
