"""Sheets 1 and 7 to 11, which have one value in each row. A blank is what cannot happen here, or is not known."""

from collections.abc import Iterator
from typing import Any

from moderation.transparency.report import labels
from moderation.transparency.report.by_category import ALL, HOSTING, OPENING, Row, opening
from moderation.transparency.report.history import NOTICE_SOURCES, Complaint, Measure
from moderation.transparency.report.year import Year, median_hours
from moderation.transparency.restrictions import RESTRICTIONS

PLATFORMS, VERY_LARGE = "Only for providers of online platforms", "Only for VLOPs"
HEADINGS = (*OPENING, "Section", "Indicator", "Scope", "Value")
NUMBER = "Total number"
OUTCOMES = (NUMBER, "Decisions upheld", "Decisions partially reversed", "Decisions reversed", "Median time")
OMITTED = "Decision omitted"
# Disputes are settled outside the ledger, so the operator gives their figures in these fields.
DISPUTES = dict(
    zip(
        (
            *("disputes", "disputes_upheld", "disputes_partly_reversed", "disputes_reversed"),
            *("disputes_median_hours", "disputes_omitted", "disputes_share_implemented"),
        ),
        (*OUTCOMES, OMITTED, "Percentage of outcomes implemented"),
        strict=True,
    )
)
# As the templates abridge them.
LANGUAGES = ("bg", "[...]", "sv")
_MEASURES = ("Number of measures solely taken by automated means ", "Number of measures not taken by automated means")
_NOTICES = (
    "Number of notices solely processed by automated means ",
    "Number of notices not processed by automated means",
)
_ACCURACY = [f"Accuracy of the automated means - {name}" for name in ("Accuracy", "Precision", "Recall")]


def summary(year: Year) -> Iterator[Row]:
    yield ["Applicability", "Service", "Indicator", "Value"]
    start, end = year.period.split("/")
    for indicator, value in (
        ("Name of the service provider", year.texts.get("provider")),
        ("Date of the publication of the report", year.texts.get("published_on")),
        ("Date of the publication of the latest previous report", year.texts.get("previous_published_on")),
        ("Starting date of reporting period", start),
        ("Ending date of reporting period", end),
    ):
        yield [ALL, year.texts.get("service"), indicator, value]


def appeals(year: Year) -> Iterator[Row]:
    yield [*HEADINGS, "Contextual Information"]
    start, section = opening(year, PLATFORMS), "Internal complaints mechanism"
    submitted = "Number of complaints submitted to the internal-complaints mechanism"
    for scope, value in zip(OUTCOMES, _outcomes(year.complaints), strict=True):
        yield [*(opening(year) if scope == NUMBER else start), section, submitted, scope, value, None]
    pending = sum(not one.decided_at for one in year.complaints)
    yield [*start, section, submitted, OMITTED, pending, "Not decided when this was counted." if pending else None]
    imposed = sum(one.follows_complaint for one in year.measures)
    yield [
        *start,
        section,
        "Number of restrictions newly imposed as a result of an internal complaint",
        NUMBER,
        imposed,
        None,
    ]
    grounds: dict[str, tuple[str, ...]] = {}
    for kind, restriction in RESTRICTIONS.items():
        ground = f"to {restriction.complaint}"
        grounds[ground] = (*grounds.get(ground, ()), kind)
    grounds |= {
        "to restrict the ability to monetise information": (),
        "not to take action on a notice submitted in accordance with Article 16": NOTICE_SOURCES,
        "not to take action on a notice submitted by a Trusted Flagger in accordance with Article 16": (
            "trusted_flagger",
        ),
    }
    for ground, kinds in grounds.items():
        values = _outcomes([one for one in year.complaints if one.against in kinds])
        for scope, value in zip(OUTCOMES, values, strict=True):
            yield [*start, section, f"Complaint regarding a decision {ground}", scope, value if kinds else None, None]
    disputes = "Number of disputes submitted to out-of-court dispute settlement bodies"
    for name, scope in DISPUTES.items():
        yield [*start, "Out-of-court dispute settlement bodies", disputes, scope, year.texts.get(name), None]
    for misuse, count in (
        ("illegal content ", sum(one.kind == "suspend" and one.rule.is_law for one in year.measures)),
        ("unfounded notices", sum(one.kind == "mute" for one in year.measures)),
        ("unfounded complaints", None),
    ):
        indicator = f"Number of suspensions enacted for the provision of manifestly {misuse}"
        yield [*start, "Suspensions imposed on repeated offenders", indicator, NUMBER, count, None]


def automated_means(year: Year) -> Iterator[Row]:
    yield [*HEADINGS, "Contextual Information"]
    section = "Use of automated means for content moderation"
    scopes: list[tuple[str, str, tuple[str, str], list[bool], list[Measure]]] = [
        (ALL, scope, _MEASURES, [one.automated for one in measures], measures)
        for scope, measures in ((NUMBER, year.measures), ("Own-initiative ", year.own_initiative))
    ]
    for applicability, scope, sources in (
        (HOSTING, "NAM Total", NOTICE_SOURCES),
        (PLATFORMS, "NAM Trusted Flagger", ("trusted_flagger",)),
    ):
        closed = [one.closed_by_software for one in year.notices if one.kind in sources]
        scopes.append((applicability, scope, _NOTICES, closed, [one for one in year.measures if one.source in sources]))
    for applicability, scope, counted, automated, measures in scopes:
        values = [(sum(automated), None), (len(automated) - sum(automated), None), *_accuracy(measures)]
        for indicator, value in zip((*counted, *_ACCURACY), values, strict=True):
            yield [*opening(year, applicability), section, indicator, scope, *value]
    by_language = [*(indicator for indicator in _MEASURES for _ in LANGUAGES), *_ACCURACY * 3]
    for indicator, language in zip(by_language, LANGUAGES * 5, strict=True):
        yield [*opening(year, VERY_LARGE), section, indicator, language, None, None]


def human_resources(year: Year) -> Iterator[Row]:
    yield [*HEADINGS, "Contextual information"]
    for who, scope in (
        ("internal moderators employed by the provider", NUMBER),
        ("external moderators contracted by the provider", NUMBER),
        *(("total moderators with sufficient linguistic expertise ", scope) for scope in (NUMBER, *LANGUAGES)),
    ):
        section = "Human resources dedicated to content moderation "
        yield [*opening(year, VERY_LARGE), section, f"Number of {who}", scope, None, None]


def active_recipients(year: Year) -> Iterator[Row]:
    yield list(HEADINGS)
    indicator = "Number of average monthly active recipients during the reporting period\N{NO-BREAK SPACE}"
    for scope in ("TOTAL", "AT", "[...]", "SE"):
        yield [*opening(year, "Only for VLOPs and VLOSEs"), "AMAR", indicator, scope, None]


def qualitative(year: Year) -> Iterator[Row]:
    yield [*OPENING, "Indicator", "Value"]
    yield from ([*opening(year), indicator, year.texts.get(name)] for name, indicator in labels.QUALITATIVE.items())
    yield from ([*opening(year, VERY_LARGE), indicator, None] for indicator in labels.QUALITATIVE_FOR_VERY_LARGE)


def _outcomes(complaints: list[Complaint]) -> Row:
    """An appeal is against one measure, so none is partly reversed."""
    decided = [one for one in complaints if one.decided_at]
    overturned = sum(one.overturned for one in decided)
    hours = median_hours((one.at, one.decided_at) for one in decided)
    return [len(complaints), len(decided) - overturned, None, overturned, hours]


def _accuracy(measures: list[Measure]) -> list[tuple[Any, str | None]]:
    """Accuracy, precision and recall, each with its context."""
    stands = [not one.undone for one in measures if one.automated]
    if not stands:
        return [(None, None)] * 3
    unknown = (None, "Not known: it needs the number of violations that nobody found.")
    return [
        unknown,
        (round(sum(stands) / len(stands), 4), "The share of automated measures that nobody undid."),
        unknown,
    ]
