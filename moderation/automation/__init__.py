"""Automations: conditions and measures that are rehearsed on history before they act."""
