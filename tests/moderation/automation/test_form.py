import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.errors import Invalid
from moderation.automation import arrangement, forms, pasted, starters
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


def change(moderator, automation_id, **typed):
    path = f"/admin/automation/automation/{automation_id}/do/change/"
    assert moderator.post(path, as_sent(moderator.get(path).context["form"]) | typed).status_code == 302
    return Automation.objects.get(id=automation_id)


NESTED = {"any": [{"all": [{"words": ["a, b", 7 * "c"]}, {"not": {"words": ["d"]}}]}, {"matches": " x\ny"}]}
OWN_REASONS = [{"do": "warn"}, {"do": "hide", "reason": "One\nTwo", "rule": "general"}]


def test_untouched_form_changes_nothing_and_leaves_it_live(desk, admin_as):
    starters.add()
    desk.live({"all": [{"any": [{"links": {"min": 2}}, {"category": [7]}]}, {"score": {"name": "a", "min": 0.5}}]})
    desk.live({"domains": ["ru", "a.example"]})
    desk.live(NESTED, OWN_REASONS, on=["thread.created", "post.created"])
    moderator = admin_as("moderator")
    for before in Automation.objects.all():
        assert change(moderator, before.id).version == before.version


def test_any_part_of_a_nested_automation_is_edited_in_its_place(desk, admin_as):
    typed = {"words2_text": "e, f", "links_min": 1, "words3_role": "not", "words3_text": "g", "warn_reason": "Stop"}
    after = change(admin_as("moderator"), desk.draft(NESTED, OWN_REASONS)["id"], **typed)
    edited = {"any": [{"all": [{"words": ["a, b", 7 * "c"]}, {"not": {"words": ["e", "f"]}}]}, {"matches": " x\ny"}]}
    assert after.when == {"all": [edited, {"not": {"words": ["g"]}}, {"links": {"min": 1}}]}
    assert after.then == [{"do": "hide", "reason": "One Two"}, {"do": "warn", "reason": "Stop"}]


def test_rows_are_emptied_moved_and_added_to_the_group():
    age, links, gift, new = ({name: {"min": 1}} for name in ("member_age_hours", "links", "strikes", "member_posts"))
    when = {"all": [age, {"any": [links, gift]}]}
    first, second, third = arrangement.lines_of(when)
    added = arrangement.Line("any", None, new)
    assert arrangement.rebuilt(None, [each._replace(place=None) for each in (first, second, third)]) == when
    assert arrangement.rebuilt(when, [first, third, added]) == {"all": [age, {"any": [gift, new]}]}
    assert arrangement.rebuilt(when, [first._replace(role="not"), added]) == {"all": [{"not": age}, {"any": [new]}]}


def test_lists_are_read_as_people_paste_them():
    words = '\ufeff# Ads, etc\r\nviagra, cialis;\tfree gift\r\n---\r\n- poker\n2. #bet\n"buy now, pay later", viagra'
    assert pasted.words(words) == ["viagra", "cialis", "free gift", "poker", "#bet", "buy now, pay later"]
    domains = "https://a.example/, *.b.example c.example\n0.0.0.0 d.example\nhttp://e.example/one-page"
    assert pasted.domains(domains) == ["a.example", "b.example", "c.example", "d.example", "e.example/one-page"]
    assert pasted.words('a|b\u060c c\uff1bd\u2028“e, f”\n- "g, h"\n\u200b\nwin 1,000 dollars,2,3') == [
        *("a", "b", "c", "d", "e, f", "g, h", "win 1,000 dollars", "2", "3")
    ]
    assert pasted.entries("101,102") == ["101", "102"]
    assert pasted.domains("127.0.0.1 localhost\n0.0.0.0 a.example # ads, too\n*.ru") == ["a.example", "ru"]
    with pytest.raises(Invalid, match="“Our” is not a domain"):
        pasted.domains("Our forum\na.example")


@pytest.mark.parametrize(
    "text",
    [
        "1.\tcasino\r\n2.\tpoker night\r\n10)\tc++",
        "\u2022\tcasino\n\to\tpoker night\n\uf0a7\tc++",
        "a.\tcasino\niv)\tpoker night\n1.2\tc++",
        "(1) casino\n(b)\tpoker night\nIII.\tc++",
        '[\n  "casino", "poker night",\n  "c\\u002b+"\n]',
        "casino, poker night,\ncasino, c++",
    ],
)
def test_numbering_and_brackets_are_no_entries(text):
    assert pasted.words(text) == ["casino", "poker night", "c++"]


def test_numbers_that_are_meant_stay():
    assert pasted.words('88\n1488\n"we are # 1", 420') == ["88", "1488", "we are # 1", "420"]
    assert pasted.entries("101,102\n103,104") == ["101", "102", "103", "104"]


@pytest.mark.parametrize("text", ["casino # added in May", "f # minor", '"casino" # new', "casino\t# new"])
def test_what_may_be_a_comment_is_refused(text):
    with pytest.raises(Invalid, match="may have a comment"):
        pasted.words(text)


@pytest.mark.parametrize(
    "text",
    ["casino\thigh\npoker\tlow", "casino,new,x\npoker,old,", "1\tcasino\n2\tpoker", "a, 1\nb, 2", "a; low\nb; low"],
)
def test_table_is_refused_because_its_other_columns_would_match_ordinary_posts(text):
    with pytest.raises(Invalid, match="looks like a table"):
        pasted.words(text)


def test_blocklists_of_other_tools_give_their_domains_and_a_stray_space_blocks_no_ending():
    assert pasted.domains("#====\n#\n#old.example\n127.0.0.1\n0.0.0.0\nx.example") == [
        "127.0.0.1",
        "0.0.0.0",
        "x.example",
    ]
    header = "127.0.0.1\tlocalhost\n255.255.255.255 broadcasthost\n::1 localhost ip6-loopback\nfe80::1%lo0 localhost\n"
    text = f"{header}0.0.0.0 0.0.0.0\n0.0.0.0 a.example\n||b.example^\nc[.]example\n*@d.example\n1.\t.e.example"
    assert pasted.domains(text) == [f"{name}.example" for name in "abcde"]
    with pytest.raises(Invalid, match=r"“\.com” is not a domain"):
        pasted.domains("spam.example .com")


@given(st.lists(st.text('a1 "“”|,;\t\n#-.', min_size=1, max_size=6), unique=True, max_size=4))
def test_list_comes_back_from_its_box_as_it_was(listed):
    assert pasted.entries(pasted.shown(listed)) == pasted.words(pasted.shown(listed)) == listed
