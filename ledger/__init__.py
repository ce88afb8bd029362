"""The recorder, and all that serves any aggregate."""

__version__ = "0.2.0"
