"""`notices/`, `member-links/`, `page-links/` and `rule-wordings/`"""

from ledger.api.views import AggregateViewSet, WorkflowViewSet, routes
from moderation.member_pages import acts, serializers
from moderation.member_pages.models import MemberLink, Notice, PageLink, Wording


class Notices(AggregateViewSet):
    queryset = Notice.objects.all()
    serializer_class = serializers.NoticeSerializer
    filterset_fields = ("notifier_id", "target_id")
    acts = (acts.GIVE_NOTICE,)


class MemberLinks(WorkflowViewSet):
    queryset = MemberLink.objects.all()
    serializer_class = serializers.MemberLinkSerializer
    acts = (acts.MAKE_MEMBER_LINK,)


class PageLinks(WorkflowViewSet):
    queryset = PageLink.objects.all()
    serializer_class = serializers.PageLinkSerializer
    acts = (acts.REPLACE_LINK,)


class Wordings(AggregateViewSet):
    queryset = Wording.objects.all()
    serializer_class = serializers.WordingSerializer
    filterset_fields = ("rule", "language")
    acts = (acts.WORD_RULE,)


urlpatterns = routes(notices=Notices, member_links=MemberLinks, page_links=PageLinks, rule_wordings=Wordings)
