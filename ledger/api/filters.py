"""Filters of REST lists: those that a view set declares, and those that every list gets from the fields it shows."""

import re
from datetime import datetime
from typing import Any

from django import forms
from django.db.models import DateTimeField, QuerySet
from django_filters import BooleanFilter
from django_filters import rest_framework as filters
from rest_framework.request import Request

from ledger.errors import Invalid
from ledger.formats import times

BOUNDS = {"after": ("gte", "At this time or later."), "before": ("lt", "Earlier than this time.")}


def moment(text: str, name: str) -> datetime:
    """A time or a date in a query string."""
    # An offset's plus sign arrives as a space unless the caller encoded it.
    return times.moment_or_date(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text), name)


class MomentFilter(filters.IsoDateTimeFilter):
    field_class = forms.CharField

    def filter(self, qs: QuerySet[Any], value: str) -> QuerySet[Any]:
        return super().filter(qs, value and moment(value, self.label))


class Declared(filters.DjangoFilterBackend):
    """A view set's `filterset_class` or `filterset_fields`."""

    def get_filterset(self, request: Request, queryset: QuerySet[Any], view: Any) -> Any:
        filterset = super().get_filterset(request, queryset, view) if request.query_params else None
        if filterset is None:
            return None
        for name, declared in filterset.filters.items():
            if name not in request.query_params:
                continue
            # django-filter would pass over these, and give everything.
            if not request.query_params[name].strip():
                raise Invalid("Must not be empty.", field=name)
            if isinstance(declared, BooleanFilter) and filterset.form[name].data is None:
                raise Invalid("Must be true or false.", field=name)
        return filterset


class ByTimeAndPerson(Declared):
    """`FIELD_after` and `FIELD_before` for each time, and a filter for each field such as `decided_by`.

    A column that the list does not show gets none, since a filter would give its values away.
    """

    def get_filterset_class(self, view: Any, queryset: Any = None) -> Any:
        columns = {column.name: column for column in queryset.model._meta.concrete_fields}
        made: dict[str, filters.Filter] = {}
        for name, field in view.get_serializer_class()().fields.items():
            if field.write_only or field.source not in columns:
                continue
            if isinstance(columns[field.source], DateTimeField):
                for side, (lookup, meaning) in BOUNDS.items():
                    label, help_text = f"{name}_{side}", f"{meaning} A bare date is midnight UTC."
                    made[label] = MomentFilter(field.source, lookup, label=label, help_text=help_text)
            elif name.endswith("_by"):
                made[name] = filters.CharFilter(field.source, help_text="An id, as the list shows it.")
        declared = getattr(super().get_filterset_class(view, queryset), "base_filters", {})
        return type("Filters", (filters.FilterSet,), {name: made[name] for name in made if name not in declared})
