from django.contrib.auth.backends import ModelBackend


class StaffBackend(ModelBackend):
    """Checks a staff account's password. Its permissions follow from its roles."""
