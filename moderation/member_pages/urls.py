from django.urls import path

from moderation.member_pages import views

app_name = "member_pages"
urlpatterns = [
    path("notice/", views.notice_form, name="notice"),
    path("report/", views.report_page, name="report"),
    path("decision/", views.decision_page, name="decision"),
    path("decision/proof/", views.decision_proof, name="proof"),
    path("member/", views.member_page, name="member"),
]
