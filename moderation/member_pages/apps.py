from django.apps import AppConfig


class MemberPagesConfig(AppConfig):
    name = "moderation.member_pages"
    verbose_name = "Moderation"
