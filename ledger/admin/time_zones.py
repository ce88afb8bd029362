"""Times as the admin shows and reads them: in the account's time zone."""

from datetime import UTC, datetime, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django import forms
from django.utils.formats import date_format
from django.utils.timezone import get_current_timezone, localtime


class _Zone(ZoneInfo):
    def fromutc(self, moment: datetime, /) -> datetime:
        try:
            local = super().fromutc(moment)
        except OverflowError:
            # A platform may send the year 1 or 9999, which some zones cannot express.
            return moment.replace(tzinfo=UTC)
        if local.replace(fold=0).utcoffset() == local.replace(fold=1).utcoffset():
            return local
        # Django leaves out the zone's name in the hour that a clock change repeats, unless the offset is fixed.
        return local.replace(tzinfo=timezone(local.replace(tzinfo=UTC) - moment.replace(tzinfo=UTC), f"{local:%Z}"))


def zone_named(name: str) -> tzinfo:
    """UTC if this machine lacks the zone, as it may after a restore."""
    try:
        return _Zone(name)
    except ZoneInfoNotFoundError:
        return UTC


def exactly(moment: datetime, *, fraction: bool = False) -> str:
    """With seconds, in a form that `TimeField` reads back."""
    return date_format(localtime(moment), f"j M Y, H:i:s{'.u' if fraction else ''} T")


class TimeField(forms.DateTimeField):
    """Reads a time in the active zone, or as `exactly` wrote it, and gives it in UTC."""

    widget = forms.DateTimeInput({"type": "datetime-local"})
    input_formats = [f"%d %b %Y, %H:%M{seconds}" for seconds in ("", ":%S", ":%S.%f")]

    def to_python(self, value: Any) -> datetime | None:
        try:
            moment = super().to_python(value)
            return moment and moment.astimezone(UTC)
        except OverflowError:
            raise forms.ValidationError(self.error_messages["invalid"], code="invalid") from None
        except forms.ValidationError as error:
            if error.code == "ambiguous_timezone" and error.params:
                raise forms.ValidationError(_clock_change(error.params["datetime"]), code=error.code) from None
            raise

    def strptime(self, value: str, format: str) -> datetime:
        """The zone's abbreviation may follow. It tells apart the two times that a clock change makes alike."""
        text, _, name = value.rpartition(" ")
        if ":" in name:
            return super().strptime(value, format)
        naive, zone = super().strptime(text, format), get_current_timezone()
        for moment in (naive.replace(tzinfo=zone), naive.replace(tzinfo=zone, fold=1), naive.replace(tzinfo=UTC)):
            if moment.tzname() == name:
                return moment
        raise ValueError(name)


def _clock_change(naive: datetime) -> str:
    zone = get_current_timezone()
    first, second = (naive.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.timestamp() > second.timestamp():
        return f"There is no {naive:%H:%M} on that day in {zone}: the clocks go forward. Give another time."
    return (
        f"{naive:%H:%M} comes twice on that day in {zone}, in {first:%Z} and in {second:%Z}: the clocks go back. "
        "Give another time, or set your account's time zone to UTC."
    )
