"""Dates as spreadsheets and databases write them. Whatever could mean two moments is refused, and never guessed.

A message quotes a value only once it is known to be a date: a cell in the wrong column could be anybody's text.
"""

import re
from contextlib import suppress
from datetime import MAXYEAR, UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

from ledger.errors import Invalid

# For each order, the places of the year, the month and the day.
ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_NUMBER = re.compile(r"(\d{5}|\d{9,10}|\d{12,13})([.,]\d+)?")
_WRITTEN = re.compile(
    r"(?P<day>.+?)(?:(?:,? |T|,? (?:AT|UM) )"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?:(?P<half>[AP])\.?M\.?|UHR|UUR|HOURS|HRS|H)? ?"
    r"(?P<zone>Z|[A-Z]{3,5}|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?(?: UTC)?)?)?"
)
_IN_FIGURES = re.compile(r"(\d{4}|\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d?)\.?")
_WEEKDAY = re.compile(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ")
_IN_WORDS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%Y%m%d")
_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?")
# How people and databases write that a ban has no end. The last two are 31 December 9999 as numbers.
_NO_END = re.compile(
    r"-1?|N/?A|NONE|NULL|NEVER|FOREVER|PERMANENT|INDEFINITE|\+?INF(INITY)?|0[-0:./+ TZ]*|0001-01-01.*"
    r"|2958465([.,]\d+)?|253402[23]\d{5}"
)


def read(value: object, *, order: str | None, zone: ZoneInfo | None, fitting: set[str] | None = None) -> datetime:
    """A date with no time is midnight in the zone, or else in UTC.

    `fitting` holds the orders that fit a file's dates so far. This date must fit one, and narrows them.
    """
    text = _tidy(value)
    try:
        if number := _NUMBER.fullmatch(text):
            return _from_number(float(text.replace(",", ".")), len(number[1]), zone)
        if written := _WRITTEN.fullmatch(text):
            day = _day(written["day"], order, fitting)
            if written["hour"] is None:
                return datetime.combine(day, time.min, zone or UTC).astimezone(UTC)
            return _placed(datetime.combine(day, _time(written)), written["zone"], zone)
    except OverflowError:
        raise Invalid("Is too far in the past or the future.") from None
    except ValueError:
        pass
    raise Invalid("Is not a date. Write it as 2019-03-31 or 2019-03-31T09:30:00Z.")


def means_never(end: object) -> bool:
    text = _tidy(end)
    with suppress(ValueError, Invalid):
        if str(MAXYEAR) in text and (written := _WRITTEN.fullmatch(text)):
            return _day(written["day"], None, None).year == MAXYEAR
    return bool(_NO_END.fullmatch(text))


def may_be_duration(end: object, start: object) -> bool:
    """86400 is a day in seconds, and also a spreadsheet's date in 2136."""
    if not (number := re.fullmatch(r"(\d{1,7}|\d{10})([.,]0+)?", _tidy(end))):
        return False
    digits, amount, start_is_number = len(number[1]), int(number[1]), _NUMBER.fullmatch(_tidy(start))
    if digits == 10:
        # Unix time, or whole days in milliseconds.
        return amount % 86_400_000 == 0 and not start_is_number
    return digits != 5 or amount % 3600 == 0 or not (start_is_number and len(start_is_number[1]) == 5)


def _tidy(value: object) -> str:
    return " ".join(str(value).upper().split()) if len(str(value)) < 80 else ""


def _from_number(number: float, digits: int, zone: ZoneInfo | None) -> datetime:
    """A spreadsheet's days, or Unix time in seconds or milliseconds."""
    if digits > 5:
        return datetime.fromtimestamp(number / (1000 if digits > 10 else 1), UTC)
    local = SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    return local.replace(tzinfo=zone or UTC).astimezone(UTC) if number.is_integer() else _placed(local, None, zone)


def _day(text: str, order: str | None, fitting: set[str] | None) -> date:
    if figures := _IN_FIGURES.fullmatch(text):
        return _day_in_figures(text, figures.groups(), order, fitting)
    words = re.sub(r"(?<=\d)(ST|ND|RD|TH)\b", "", re.sub(r"[ ,./-]+", " ", _WEEKDAY.sub("", text)))
    # `strptime` would find a year, a month and a day in as few as six figures.
    for pattern in _IN_WORDS if len(words) >= 8 else ():
        with suppress(ValueError):
            return datetime.strptime(words.replace("SEPT ", "SEP "), pattern).replace(tzinfo=UTC).date()
    raise ValueError


def _day_in_figures(text: str, parts: tuple[str, ...], order: str | None, fitting: set[str] | None) -> date:
    readings = {}
    for name, places in ORDERS.items():
        year, month, day = (parts[place] for place in places)
        if len(year) > 1 and len(day) <= 2:
            with suppress(ValueError):
                # Two figures are read as POSIX reads them: 69 is 1969, and 68 is 2068.
                century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000
                readings[name] = date(century + int(year), int(month), int(day))
    if not readings:
        raise ValueError
    if order and len(parts[0]) < 4:
        if order not in readings:
            raise Invalid(f"{text} cannot be {order}, which --date-order says it is.")
        return readings[order]
    if len(days := set(readings.values())) > 1:
        meanings = " or ".join(f"{name} ({day.day} {day:%B %Y})" for name, day in readings.items())
        raise Invalid(f"{text} is ambiguous. Set --date-order to {meanings}.")
    if fitting and len(parts[0]) < 4:
        if fitting.isdisjoint(readings):
            raise Invalid(
                f"{text} is {' or '.join(readings)}, but an earlier date is {' or '.join(sorted(fitting))}. "
                "Write all dates in one order."
            )
        fitting.intersection_update(readings)
    return days.pop()


def _time(written: re.Match[str]) -> time:
    hour = int(written["hour"])
    if written["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + (12 if written["half"] == "P" else 0)
    microsecond = int((written["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(written["minute"]), int(written["second"] or 0), microsecond)


def _placed(local: datetime, named: str | None, zone: ZoneInfo | None) -> datetime:
    """`named` is the zone that the value itself gives."""
    if named in ("Z", "UTC", "GMT"):
        return local.replace(tzinfo=UTC)
    if named and (offset := _OFFSET.search(named)):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return local.replace(tzinfo=timezone(-span if offset[1] == "-" else span)).astimezone(UTC)
    if zone is None:
        problem = f"{named} for its zone, which is at best an abbreviation" if named else "no zone"
        raise Invalid(f"{local} has {problem}, so it is ambiguous. Set --time-zone, such as to UTC or Europe/Berlin.")
    readings = [local.replace(tzinfo=zone, fold=fold) for fold in (0, 1)]
    moments = {each.astimezone(UTC) for each in readings if named in (None, each.tzname())}
    if not moments:
        raise Invalid(
            f"{local} is followed by {named}, but --time-zone {zone} had the abbreviation {readings[0].tzname()} then. "
            f"Remove {named}, or write an offset such as {readings[0]:%z} in its place."
        )
    if len(moments) > 1:
        offsets = " or ".join(f"{each:%z}" for each in readings)
        raise Invalid(f"{local} is ambiguous in {zone}, where the clocks changed then. Add {offsets} to it.")
    return moments.pop()
