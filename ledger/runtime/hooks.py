"""The one way to plug in: named registries, and the modules of each app that fill them. See docs/reference/hooks.md."""

from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, TypeVar

from django.apps import apps
from django.utils.module_loading import module_has_submodule

from ledger.errors import Misconfigured

T = TypeVar("T")
F = TypeVar("F", bound=Any)

# Imported from every app when Django starts, in this order.
DISCOVERED = ("events", "gates", "tasks", "subscribers", "channels", "notices", "personal_data", "metrics", "hooks")


class Registry(dict[str, T]):
    """Things by name, the lowest `order` first. Those of one order stay in the order in which they were added."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._orders: dict[str, int] = {}

    def add(self, name: str, item: T, *, order: int = 50) -> T:
        if name in self:
            raise Misconfigured(f"The {self._noun} {name} is registered twice.")
        self._orders[name], self[name] = order, item
        for later in [other for other in self if self._orders.get(other, order) > order]:
            self[later] = self.pop(later)
        return item


class Hook(Generic[F]):
    """Functions that are all called at one point. Iterating gives them in order."""

    def __init__(self) -> None:
        self._functions: Registry[F] = Registry("function")

    def register(self, function: F, *, order: int = 50) -> F:
        """Also a decorator."""
        return self._functions.add(f"{function.__module__}.{function.__qualname__}", function, order=order)

    def __iter__(self) -> Iterator[F]:
        return iter(self._functions.values())


def modules_named(name: str) -> list[ModuleType]:
    """Import this module of each installed app that has one."""
    return [
        import_module(f"{app.name}.{name}") for app in apps.get_app_configs() if module_has_submodule(app.module, name)
    ]


def discover() -> None:
    for name in DISCOVERED:
        modules_named(name)
