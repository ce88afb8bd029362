"""The recorder, and all that serves any aggregate."""

__version__ = "0.1.0"
