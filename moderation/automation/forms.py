"""The form that builds an automation: a row for each condition, and a box for each measure."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from django import forms

from ledger.admin.act_forms import form_for
from ledger.errors import Invalid
from moderation.automation import acts, arrangement, language, pasted
from moderation.automation.arrangement import NESTED, Line
from moderation.automation.language import Condition
from moderation.automation.models import Automation
from moderation.services import rules

ROLES = {"all": "Must hold", "any": "One of these", "not": "Must not hold"}
# Empty rows of each kind. The stylesheet shows each once the one before it is filled in.
SPARE_ROWS = 3
TEXTS = {
    "words": (
        "Has one of these words",
        "Words or phrases, on lines or between commas. Case and accents do not count. Quote a phrase that has a comma.",
    ),
    "domains": ("Names one of these domains", "On lines or between commas. Subdomains count too."),
    "matches": ("Matches a regular expression", "Start with (?i) to ignore case."),
    "kind": ("Is of one of these kinds", "One on each line: post, thread, user, or an item's kind."),
    "category": ("Is in one of these categories", "One id on each line."),
}
BOUNDED = {
    "links": "Links",
    "member_age_hours": "The member's age, in hours",
    "member_posts": "The member's posts",
    "posts_last_hour": "The member's posts in the last hour",
    "same_text_last_hour": "Posts with this text in the last hour",
    "strikes": "The member's strikes",
    "report_points": "The weight of its open reports",
    "score": "A classifier's score, from 0 to 1",
}
CONDITIONS = {name: label for name, (label, _) in TEXTS.items()} | BOUNDED
MEASURES = {
    "report": "Report it",
    "hide": "Hide it, and leave a case",
    "lock": "Lock its thread, and leave a case",
    "warn": "Warn the member",
    "suspend": "Suspend the member",
}


class Row(forms.MultiValueField):
    """One condition: how it counts, and its value. Left empty, it is no condition."""

    def __init__(self, name: str, *, is_further: bool, is_nested: bool) -> None:
        self.name, roles = name, ({NESTED: "As nested above"} if is_nested else {}) | ROLES
        parts: dict[str, forms.Field] = {
            "role": forms.ChoiceField(choices=roles, label="how it counts"),
            "place": forms.IntegerField(widget=forms.HiddenInput),
        }
        if name in TEXTS:
            box = forms.TextInput() if name == "matches" else forms.Textarea({"rows": 2})
            parts["text"] = forms.CharField(widget=box, strip=name != "matches", label="value")
        else:
            parts |= {"name": forms.CharField(label="name")} if name == "score" else {}
            parts |= {"min": forms.FloatField(label="at least"), "max": forms.FloatField(label="at most")}
        for key, part in parts.items():
            if key != "place":
                part.widget.attrs["aria-label"] = f"{CONDITIONS[name]}: {part.label}"
                part.widget.attrs |= {} if key == "role" else {"placeholder": " " if key == "text" else part.label}
        parts["role"].widget.attrs |= {"class": "ml-further"} if is_further else {}
        self.keys = list(parts)
        widget = RowWidget({key: part.widget for key, part in parts.items()})
        help_text = TEXTS[name][1] if name in TEXTS and not is_further else ""
        super().__init__(
            list(parts.values()), widget=widget, required=False, label=CONDITIONS[name], help_text=help_text
        )

    def compress(self, data_list: list[Any]) -> Line | None:
        given = {key: part for key, part in zip(self.keys, data_list, strict=False) if part not in (None, "")}
        role, place = given.pop("role", "all"), given.pop("place", None)
        if not given:
            return None
        value = given.get("text") or {key: _whole(part) for key, part in given.items()}
        try:
            if self.name in language.LISTS:
                value = {"words": pasted.words, "domains": pasted.domains}.get(self.name, pasted.entries)(given["text"])
            language.check_leaf(self.name, value, self.name)
        except Invalid as error:
            raise forms.ValidationError(error.message) from None
        return Line(role, place, {self.name: value})


class RowWidget(forms.MultiWidget):
    template_name = "automation/row.html"
    use_fieldset = False

    def decompress(self, value: Any) -> list[Any]:
        return []


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _rule_field(label: str) -> forms.Field:
    return forms.ChoiceField(
        label=label, choices=lambda: [(rule.id, str(rule)) for rule in rules.in_force()], initial=rules.GENERAL.id
    )


class AutomationForm(forms.Form):
    """It gives `lines` in place of `when`. `definition` makes the service's input from that."""

    on = forms.MultipleChoiceField(
        label="When",
        choices=lambda: [(name, said.capitalize()) for name, said in language.triggers().items()],
        widget=forms.CheckboxSelectMultiple({"class": "ml-choices"}),
        initial=["post.created", "post.updated"],
    )
    then = forms.MultipleChoiceField(
        choices=MEASURES, widget=forms.CheckboxSelectMultiple({"class": "ml-choices"}), initial=["report"]
    )
    report_reason = forms.CharField(label="The report's reason", required=False, help_text="Its name by default.")
    rule = _rule_field("The rule that its decisions cite")
    reason = forms.CharField(label="What the member is told, before what it found", required=False)
    hours = forms.IntegerField(label="Hours of suspension", required=False, min_value=1, max_value=language.MOST_HOURS)
    expected_version = forms.IntegerField(widget=forms.HiddenInput, required=False)

    class Media:
        css = {"all": ["automation/automation.css"]}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        rows = {key: row for name in CONDITIONS for key, row in self._rows(name)}
        for do in MEASURES:
            if f"{do}_rule" in (self.data or self.initial):
                self.fields[f"{do}_rule"] = _rule_field(f"To {do}, it cites instead")
                self.fields[f"{do}_reason"] = forms.CharField(label=f"To {do}, it says instead", required=False)
        self.fields |= form_for(acts.Definition, acts.PLAIN)().fields | rows
        self.order_fields(["name", "on", *rows])
        self.fields["words"].help_text += " Fill in only the conditions that you need."

    def _rows(self, name: str) -> Iterator[tuple[str, Row]]:
        """Those that were sent, or else those that it has and some empty ones."""
        keys = [_key(name, number) for number in range(language.MOST_CONDITIONS + SPARE_ROWS)]
        had = sum(isinstance(self.initial.get(key), list) for key in keys) + SPARE_ROWS
        for number, key in enumerate(keys):
            if not number or (f"{key}_role" in self.data if self.is_bound else number < had):
                role = self.data.get(f"{key}_role") or self.initial.get(key, [""])[0]
                yield key, Row(name, is_further=bool(number), is_nested=role == NESTED)

    def clean(self) -> dict[str, Any]:
        given, rows = self.cleaned_data, [key for key, field in self.fields.items() if isinstance(field, Row)]
        made = {name: given.get(name) for name in ("name", "on", "daily_cap", "brake_percent", "expected_version")}
        made |= {"lines": [given[key] for key in rows if given.get(key)], "then": _then(given)}
        if not (made["lines"] or self.errors.keys() & rows):
            self.add_error(None, "Fill in at least one condition.")
        if "suspend" in given.get("then", ()) and not given.get("hours"):
            self.add_error("hours", "Say how long the suspension lasts.")
        return {name: value for name, value in made.items() if value is not None}


def definition(before: Automation | None, *, lines: list[Line], **given: Any) -> dict[str, Any]:
    """What reads on the form as it did before stays exactly as it was, so an untouched form changes nothing."""
    if not (before and before.when):
        return given | {"when": arrangement.rebuilt(None, lines)}
    old = {line.place: line.leaf for line in arrangement.lines_of(before.when)}
    lines = [
        line._replace(leaf=old[line.place])
        if line.place in old and _shown(old[line.place]) == _shown(line.leaf)
        else line
        for line in lines
    ]
    untouched = {
        "name": _one_line(before.name) == given["name"],
        "on": set(before.on) == set(given["on"]),
        "then": _measures_of(before.then or []) == _measures_of(given["then"]),
    }
    changed = {name: value for name, value in given.items() if not untouched.get(name)}
    return changed | {"when": arrangement.rebuilt(before.when, lines)}


def initial(automation: Automation) -> dict[str, Any]:
    shown = {name: getattr(automation, name) for name in ("on", "daily_cap", "brake_percent")}
    numbers = Counter[str]()
    for line in arrangement.lines_of(automation.when) if automation.when else ():
        name, *values = _shown(line.leaf)
        shown[_key(name, numbers[name])] = [line.role, line.place, *values]
        numbers[name] += 1
    shown |= {"name": _one_line(automation.name), "expected_version": automation.version}
    return shown | _measures_of(automation.then or [])


def _key(name: str, number: int) -> str:
    return f"{name}{number + 1}" if number else name


def _shown(leaf: Condition) -> list[Any]:
    """Its name, and what its row's boxes hold."""
    ((name, value),) = leaf.items()
    if name in BOUNDED:
        return [name, *(value.get(key) for key in (("name",) if name == "score" else ()) + ("min", "max"))]
    if name == "domains":
        value = [each if "." in each else f"*.{each}" for each in value]
    return [name, value.replace("\r", "\\r").replace("\n", "\\n") if name == "matches" else pasted.shown(value)]


def _one_line(text: str | None) -> str:
    return " ".join((text or "").splitlines()).strip()


def _then(given: dict[str, Any]) -> list[language.Measure]:
    found = []
    for do in given.get("then", ()):
        own = f"{do}_" if f"{do}_rule" in given or do == "report" else ""
        rule = given.get(f"{own}rule")
        parts = {
            "rule": None if rule == rules.GENERAL.id else rule,
            "reason": given.get(f"{own}reason"),
            "hours": given.get("hours"),
        }
        found.append(
            {"do": do} | {name: part for name, part in parts.items() if part and name in language.MEASURES[do]}
        )
    return found


def _measures_of(then: list[language.Measure]) -> dict[str, Any]:
    """A decision whose rule or reason differs from the first one's gets fields of its own."""
    by_name = {do: measure for do in MEASURES for measure in then if measure["do"] == do}
    shown: dict[str, Any] = {
        "then": list(by_name),
        "report_reason": _one_line(by_name.get("report", {}).get("reason")),
        "hours": by_name.get("suspend", {}).get("hours"),
    }
    grounds = {
        do: (measure.get("rule", rules.GENERAL.id), _one_line(measure.get("reason")))
        for do, measure in by_name.items()
        if do != "report"
    }
    shown["rule"], shown["reason"] = shared = next(iter(grounds.values()), (rules.GENERAL.id, ""))
    for do, own in grounds.items():
        if own != shared:
            shown[f"{do}_rule"], shown[f"{do}_reason"] = own
    return shown
