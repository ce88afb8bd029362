from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView
from rest_framework.negotiation import DefaultContentNegotiation

from ledger.api import problems
from ledger.runtime import hooks
from ledger.site import health
from moderation.connectors import webhooks

# An app offers REST paths by having an `api` module with `urlpatterns`.
_api = [pattern for module in hooks.modules_named("api") for pattern in getattr(module, "urlpatterns", [])]

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("healthz", health.healthz),
    path("metrics", health.Metrics.as_view()),
    path("hooks/<str:name>/", webhooks.receive),
    path("", include("moderation.member_pages.urls")),
    path("log/", include("ledger.publication.urls")),
    path("admin/", admin.site.urls),
    path("api/v1/", include([path("", include("ledger.site.urls")), *_api])),
    path("api/schema/", SpectacularAPIView.as_view(content_negotiation_class=DefaultContentNegotiation), name="schema"),
    path("api/docs/", SpectacularSwaggerView.as_view(url_name="schema"), name="api-docs"),
]

handler400 = problems.bad_request
handler404 = problems.not_found
handler500 = problems.server_error
