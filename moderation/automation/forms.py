"""The form that builds an automation: a row for each condition, and a box for each measure."""

from typing import Any

from django import forms

from ledger.admin.act_forms import form_for
from ledger.errors import Invalid
from moderation.automation import acts, language
from moderation.automation.language import Condition
from moderation.automation.models import Automation
from moderation.services import rules

ROLES = {"all": "Must hold", "any": "One of these", "not": "Must not hold"}
TEXTS = {
    "words": ("Has one of these words", "One word or phrase on each line. Case and accents do not count."),
    "domains": ("Names one of these domains", "One on each line. Subdomains count too."),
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

    def __init__(self, name: str) -> None:
        self.name = name
        parts: dict[str, forms.Field] = {"role": forms.ChoiceField(choices=ROLES, label="how it counts")}
        if name in TEXTS:
            box = forms.TextInput() if name == "matches" else forms.Textarea({"rows": 2})
            parts["text"] = forms.CharField(widget=box, strip=name != "matches", label="value")
        else:
            parts |= {"name": forms.CharField(label="name")} if name == "score" else {}
            parts |= {"min": forms.FloatField(label="at least"), "max": forms.FloatField(label="at most")}
        for key, part in parts.items():
            part.widget.attrs["aria-label"] = f"{CONDITIONS[name]}: {part.label}"
            part.widget.attrs |= {} if key in ("role", "text") else {"placeholder": part.label}
        self.keys = list(parts)
        widget = RowWidget({key: part.widget for key, part in parts.items()})
        help_text = TEXTS[name][1] if name in TEXTS else ""
        super().__init__(
            list(parts.values()), widget=widget, required=False, label=CONDITIONS[name], help_text=help_text
        )

    def compress(self, data_list: list[Any]) -> tuple[str, Condition] | None:
        given = {key: part for key, part in zip(self.keys, data_list, strict=False) if part not in (None, "")}
        role = given.pop("role", "all")
        if not given:
            return None
        value = given.get("text") or {key: _whole(part) for key, part in given.items()}
        if self.name in language.LISTS:
            value = [line.strip() for line in given["text"].splitlines() if line.strip()]
        try:
            language.check_leaf(self.name, value, self.name)
        except Invalid as error:
            raise forms.ValidationError(error.message) from None
        return role, {self.name: value}


class RowWidget(forms.MultiWidget):
    template_name = "automation/row.html"
    use_fieldset = False

    def decompress(self, value: Any) -> list[Any]:
        return []


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


class AutomationForm(forms.Form):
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
    rule = forms.ChoiceField(
        label="The rule that its decisions cite",
        choices=lambda: [(rule.id, str(rule)) for rule in rules.in_force()],
        initial=rules.GENERAL.id,
    )
    reason = forms.CharField(label="What the member is told, before what it found", required=False)
    hours = forms.IntegerField(label="Hours of suspension", required=False, min_value=1, max_value=language.MOST_HOURS)
    expected_version = forms.IntegerField(widget=forms.HiddenInput, required=False)
    # Set for what was written over REST and has no place on this form. That part then stays as it is.
    keeps_when = forms.BooleanField(widget=forms.HiddenInput, required=False)
    keeps_then = forms.BooleanField(widget=forms.HiddenInput, required=False)

    class Media:
        css = {"all": ["automation/automation.css"]}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields |= form_for(acts.Definition, acts.PLAIN)().fields
        self.fields |= {name: Row(name) for name in CONDITIONS}
        self.order_fields(["name", "on", *CONDITIONS])
        self.fields["words"].help_text = f"{TEXTS['words'][1]} Fill in only the conditions that you need."
        parts = {"when": list(CONDITIONS), "then": ["then", "report_reason", "rule", "reason", "hours"]}
        for part, names in parts.items():
            if self[f"keeps_{part}"].value() in (True, "True"):
                self.fields = {name: field for name, field in self.fields.items() if name not in names}

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        made: dict[str, Any] = {
            name: given.get(name) for name in ("name", "on", "daily_cap", "brake_percent", "expected_version")
        }
        if not given.get("keeps_when"):
            made["when"] = _when([given[name] for name in CONDITIONS if given.get(name)])
            if not (made["when"]["all"] or self.errors.keys() & CONDITIONS):
                self.add_error(None, "Fill in at least one condition.")
        if not given.get("keeps_then"):
            made["then"] = _then(given)
            if "suspend" in given.get("then", ()) and not given.get("hours"):
                self.add_error("hours", "Say how long the suspension lasts.")
        return {name: value for name, value in made.items() if value is not None}


def _when(rows: list[tuple[str, Condition]]) -> Condition:
    every = [leaf if role == "all" else {"not": leaf} for role, leaf in rows if role != "any"]
    some = [leaf for role, leaf in rows if role == "any"]
    return {"all": [*every, *([{"any": some}] if some else [])]}


def _then(given: dict[str, Any]) -> list[language.Measure]:
    rule = None if given.get("rule") == rules.GENERAL.id else given.get("rule")
    shared = {"rule": rule, "reason": given.get("reason")}
    own = {"report": {"reason": given.get("report_reason")}, "suspend": shared | {"hours": given.get("hours")}}
    return [
        {"do": do} | {name: value for name, value in own.get(do, shared).items() if value}
        for do in given.get("then", ())
    ]


def initial(automation: Automation) -> dict[str, Any]:
    shown = {name: getattr(automation, name) for name in ("name", "on", "daily_cap", "brake_percent")}
    rows, measures = _rows_of(automation.when or {}), _measures_of(automation.then or [])
    return (
        shown
        | rows
        | measures
        | {"expected_version": automation.version, "keeps_when": not rows, "keeps_then": not measures}
    )


def _rows_of(when: Condition) -> dict[str, list[Any]]:
    """Nothing, if the form has no place for all of it."""
    placed, parts = [], when.get("all", [when])
    for part in parts:
        placed += (
            [("any", each) for each in part["any"]]
            if "any" in part
            else [("not", part["not"]) if "not" in part else ("all", part)]
        )
    rows = {}
    for role, leaf in placed:
        ((name, value),) = leaf.items()
        if name in BOUNDED:
            rows[name] = [role, *(value.get(key) for key in Row(name).keys[1:])]
        elif name in TEXTS:
            lines = [value] if name == "matches" else list(map(str, value))
            if all(each.splitlines() == [each] for each in lines):
                rows[name] = [role, "\n".join(lines)]
    return rows if len(rows) == len(placed) and sum("any" in part for part in parts) <= 1 else {}


def _measures_of(then: list[language.Measure]) -> dict[str, Any]:
    """Nothing, if its decisions differ in their rule or their reason."""
    by_name = {measure["do"]: measure for measure in then}
    grounds = {(one.get("rule", rules.GENERAL.id), one.get("reason")) for one in then if one["do"] != "report"}
    if len(grounds) > 1:
        return {}
    rule, reason = next(iter(grounds), (rules.GENERAL.id, None))
    others = {
        "report_reason": by_name.get("report", {}).get("reason"),
        "hours": by_name.get("suspend", {}).get("hours"),
    }
    return {"then": list(by_name), "rule": rule, "reason": reason} | others
