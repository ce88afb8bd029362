from importlib import import_module

from django.apps import apps
from django.contrib import admin
from django.urls import include, path
from django.utils.module_loading import module_has_submodule
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView
from rest_framework.negotiation import DefaultContentNegotiation

from ledger.api import health, problems

# An app offers REST paths by having an `api` module with `urlpatterns`.
_api = [
    pattern
    for app in apps.get_app_configs()
    if module_has_submodule(app.module, "api")
    for pattern in getattr(import_module(f"{app.name}.api"), "urlpatterns", [])
]

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("healthz", health.healthz),
    path("metrics", health.Metrics.as_view()),
    path("admin/", admin.site.urls),
    path("api/v1/", include([path("", include("ledger.api.urls")), *_api])),
    path("api/schema/", SpectacularAPIView.as_view(content_negotiation_class=DefaultContentNegotiation), name="schema"),
    path("api/docs/", SpectacularSwaggerView.as_view(url_name="schema"), name="api-docs"),
]

handler400 = problems.bad_request
handler404 = problems.not_found
handler500 = problems.server_error
