"""Settings come from the environment; docs/guides/operations.md lists them. Importing this touches no file."""

from importlib.util import find_spec
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import lazy
from django.utils.module_loading import import_string
from platformdirs import user_data_path

from config import database, mail, storage
from ledger import __version__
from ledger.formats import limits
from ledger.runtime import conf

django_stubs_ext.monkeypatch()
env = environ.Env()

MODLEDGER_HOME = str(Path(env.str("MODLEDGER_HOME", "") or user_data_path("modledger")).expanduser().resolve())
for _name, _default in conf.DEFAULTS.items():
    try:
        globals()[_name] = env(_name, type(_default), _default)
    except ValueError:
        raise ImproperlyConfigured(f"{_name} must be a number such as {_default}.") from None
try:
    MODLEDGER_WEBHOOK_NETWORKS = [
        str(ip_network(each, strict=False))
        for each in env.str("MODLEDGER_WEBHOOK_NETWORKS", "").replace(",", " ").split()
    ]
except ValueError as error:
    raise ImproperlyConfigured(f"MODLEDGER_WEBHOOK_NETWORKS must list networks such as 10.0.0.0/8: {error}.") from None
DEBUG = env.bool("MODLEDGER_DEBUG", False)
# Read on first use, because a first start has yet to make it.
SECRET_KEY = lazy(lambda: import_string("ledger.keys.keyring.web_secret")(), str)()
ALLOWED_HOSTS = env.list("MODLEDGER_ALLOWED_HOSTS", default=["localhost", "127.0.0.1", "[::1]"])
# The address that a TLS proxy serves. The proxy must set X-Forwarded-Proto itself.
MODLEDGER_PUBLIC_URL = env.str("MODLEDGER_PUBLIC_URL", "").rstrip("/")
if _public_url := MODLEDGER_PUBLIC_URL:
    _public = urlsplit(_public_url)
    if _public.scheme != "https" or not _public.hostname or _public.path:
        raise ImproperlyConfigured("MODLEDGER_PUBLIC_URL must look like https://mod.example.org.")
    ALLOWED_HOSTS = [*ALLOWED_HOSTS, _public.hostname]
    CSRF_TRUSTED_ORIGINS = [_public_url]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _public.netloc
    SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^metrics$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "unfold.apps.BasicAppConfig",
    "config.apps.AdminConfig",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "rest_framework",
    "django_filters",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "config.apps.ProcessesConfig",
    "ledger",
    "ledger.jobs",
    "ledger.operations.jobs",
    "ledger.operations.keys",
    "ledger.operations.scrub",
    "ledger.identity",
    # After identity, whose commands replace those that would save an account around the recorder.
    "django.contrib.auth",
    "ledger.delivery",
    "ledger.delivery.witnesses",
    "ledger.proofs",
    "ledger.live",
    "ledger.notifications",
    "ledger.publication",
    "ledger.operations.catalog",
    "ledger.operations.forks",
    "ledger.operations.bundles",
    "ledger.operations.archive",
    "ledger.operations.backup",
    "moderation.content",
    "moderation.content.search",
    "moderation.content.mentions",
    "moderation",
    "moderation.external",
    "moderation.connectors",
    "moderation.automation",
    "moderation.transparency",
    "moderation.member_pages",
    "attachments",
    "privacy",
]

MIDDLEWARE = [
    "ledger.site.middleware.MethodKeepingRedirects",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "ledger.site.middleware.Outages",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "ledger.site.middleware.CommonExceptProbes",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "config.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [Path(__file__).with_name("templates")],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

_direct_url = env.str("DATABASE_DIRECT_URL", "")
_database, MODLEDGER_DATABASE_DSN = database.configured(
    env.str("DATABASE_URL", ""), MODLEDGER_HOME, pooled=bool(_direct_url)
)
# LISTEN and long polls need a session of their own, which a pooler such as PgBouncer does not give.
MODLEDGER_LISTEN_DSN = _direct_url or MODLEDGER_DATABASE_DSN
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or "pgmq://database"
# A message is only a hint, so whoever sends one does not wait for a broker that is away.
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, float | str] = {"max_retries": 0, "socket_timeout": 2}
# On a broker that others use too, Celery's default queue would hold their tasks.
CELERY_TASK_DEFAULT_QUEUE = "modledger"
if CELERY_BROKER_URL.startswith(("redis", "sentinel")):
    if find_spec("redis") is None:
        raise ImproperlyConfigured("CELERY_BROKER_URL needs the Redis extra: pip install 'modledger[redis]'.")
    CELERY_BROKER_TRANSPORT_OPTIONS["global_keyprefix"] = "modledger:"
if CELERY_BROKER_URL == "pgmq://database":
    CELERY_BROKER_TRANSPORT = "config.pgmq_transport:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS |= {
        "wait_time_seconds": 1,
        "poll_interval_ms": 100,
        "polling_interval": 0.01,
        "visibility_timeout": 60,
    }
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_IGNORE_RESULT = True
# No task is acknowledged late, so this cancels none. Left unset, it logs a warning at each outage.
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1

AUTH_USER_MODEL = "identity.Staff"
AUTHENTICATION_BACKENDS = ["ledger.identity.backends.StaffBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
# A state table takes no unique constraint; `create_staff` keeps names unique.
SILENCED_SYSTEM_CHECKS = ["auth.W004"]
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
# Messages may quote members' text, which the database's session rows must not keep.
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.FORM_BYTES

TIME_ZONE = "UTC"
# Only what members read is translated. No middleware picks a language, so the admin and REST stay in English.
LANGUAGES = [("en", "English"), ("de", "Deutsch"), ("fr", "Français")]
LOCALE_PATHS = [Path(__file__).parent / "locale"]
if globals()["MODLEDGER_LANGUAGE"] not in dict(LANGUAGES):
    raise ImproperlyConfigured(f"MODLEDGER_LANGUAGE must be one of: {', '.join(dict(LANGUAGES))}.")
FORMAT_MODULE_PATH = "config.formats"

globals().update(mail.configured(env.str("EMAIL_URL", ""), env.str("MODLEDGER_EMAIL_FROM", "")))

_bucket = env.str("MODLEDGER_STORAGE_URL", "")
STORAGES = {
    "default": storage.in_bucket(_bucket, endpoint=env.str("MODLEDGER_STORAGE_ENDPOINT", ""))
    if _bucket
    else storage.in_folder(f"{MODLEDGER_HOME}/files"),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

_types = (
    env.str("MODLEDGER_ATTACHMENT_TYPES", "")
    or "image/png,image/jpeg,image/gif,image/webp,image/avif,image/heic,application/pdf,text/plain"
)
MODLEDGER_ATTACHMENT_TYPES = _types.lower().replace(",", " ").split()


STATIC_URL = "/static/"
# Served from the installed packages, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "ledger.identity.authentication.BearerToken",
        "ledger.identity.authentication.Session",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["ledger.api.codecs.ExactJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["ledger.api.codecs.ExactJSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "ledger.api.codecs.FirstRenderer",
    "DEFAULT_FILTER_BACKENDS": ["ledger.api.filters.Declared"],
    "DEFAULT_PAGINATION_CLASS": "ledger.api.pagination.Pages",
    "DEFAULT_SCHEMA_CLASS": "ledger.api.openapi.Schema",
    "EXCEPTION_HANDLER": "ledger.api.problems.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "ModLedger",
    "DESCRIPTION": "The system of record for running an online community.",
    "VERSION": __version__,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "COMPONENT_SPLIT_REQUEST": True,
}

UNFOLD = {
    "SITE_TITLE": "ModLedger",
    "SITE_HEADER": "ModLedger",
    "SITE_SYMBOL": "verified",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/ledger/icon.svg"}],
    "STYLES": ["/static/ledger/ledger.css", "/static/notifications/notifications.css"],
    "SCRIPTS": ["/static/ledger/forms.js", "/static/live/live.js"],
    "ENVIRONMENT": "ledger.site.admin_site.environment_label",
    "SIDEBAR": {"navigation": "ledger.admin.navigation.sidebar"},
    "COLORS": {
        "primary": {
            "50": "oklch(98.4% .014 180.72)",
            "100": "oklch(95.3% .051 180.8)",
            "200": "oklch(91% .096 180.43)",
            "300": "oklch(85.5% .138 181.07)",
            "400": "oklch(77.7% .152 181.91)",
            "500": "oklch(70.4% .14 182.5)",
            "600": "oklch(53% .1 186)",
            "700": "oklch(47% .088 187)",
            "800": "oklch(42% .075 188)",
            "900": "oklch(37% .06 188.4)",
            "950": "oklch(27.7% .046 192.5)",
        }
    },
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": "config.logs.WithoutValues", "format": "{asctime} {levelname} {name}: {message}", "style": "{"}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
