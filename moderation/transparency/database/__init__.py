"""Sending statements of reasons to the EU's Transparency Database."""
