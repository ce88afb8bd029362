from moderation.automation import forms, starters
from moderation.automation.models import Automation

DRAFT = "/admin/automation/automation/do/create"


def as_sent(form):
    """What a browser would send of an untouched form."""
    data = {}
    for field in form:
        if isinstance(field.field, forms.Row):
            data |= {
                f"{field.name}_{key}": part for key, part in zip(field.field.keys, field.value() or (), strict=False)
            }
        else:
            data[field.name] = field.value()
    return {name: value for name, value in data.items() if value is not None}


def test_form_says_what_is_wrong_beside_the_field(admin_as):
    sent = {"name": "A", "on": "post.created", "then": "suspend", "rule": "general"}
    moderator = admin_as("moderator")
    assert "Fill in at least one condition" in moderator.post(DRAFT, sent).text
    errors = moderator.post(DRAFT, sent | {"matches_text": "(", "links_min": 3, "links_max": 1}).context["form"].errors
    assert set(errors) == {"matches", "links", "hours"}


def test_form_changes_only_what_was_changed_even_where_it_has_no_place_for_the_rest(desk, admin_as):
    starters.add()
    desk.draft({"all": [{"not": {"score": {"name": "trust", "min": 0.5}}}, {"any": [{"words": ["a b", "c"]}]}]})
    desk.draft({"any": [{"words": ["a"]}, {"words": ["b"]}]}, [{"do": "hide", "reason": "One"}, {"do": "warn"}])
    moderator = admin_as("moderator")
    for before in Automation.objects.all():
        path = f"/admin/automation/automation/{before.id}/do/change/"
        assert moderator.post(path, as_sent(moderator.get(path).context["form"]) | {"name": "New"}).status_code == 302
        after = Automation.objects.get(id=before.id)
        assert (after.name, after.on, after.when, after.then) == ("New", before.on, before.when, before.then)
