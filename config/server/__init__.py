"""Serving HTTP so that no client can hold a thread, or more than a little memory, by being slow."""
