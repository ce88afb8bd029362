"""Connections to community platforms: one interface, and a module for each platform."""
