from config.settings import *  # noqa: F403
from config.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "auditlog", "pghistory", "pgtrigger", "tests.benchmarks.peers"]
ROOT_URLCONF = "tests.benchmarks.peers.urls"
