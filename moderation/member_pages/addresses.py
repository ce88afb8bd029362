"""Finding what is at a web address, from what the ledger holds. Nothing is ever fetched."""

from urllib.parse import urlsplit, urlunsplit

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.utils.translation import gettext as _

from ledger import entities, visibility
from ledger.entities import Name
from ledger.errors import Invalid
from ledger.identity.models import Member
from moderation.content.models import Item, Post, Thread
from moderation.member_pages.models import Notice

# A thread may have the address of its first post, and the post is what was read there.
ADDRESSED = (Post, Item, Thread, Member)
CANDIDATES = 20


def checked(url: str) -> str:
    url = url.strip() if "://" in url else f"https://{url.strip()}"
    try:
        URLValidator(["http", "https"])(url)
    except ValidationError:
        raise Invalid(_("Enter a whole web address, such as https://example.org/posts/12."), field="url") from None
    return url


def spellings(url: str) -> list[list[str]]:
    """The ways to write the same address: first with its fragment, which may name one post on a page."""
    parts = urlsplit(url)
    query = "&".join(pair for pair in parts.query.split("&") if not pair.startswith("utm_"))
    path = parts.path.rstrip("/")
    return [[url]] + [
        [
            urlunsplit((scheme, parts.netloc.lower(), path + slash, query, fragment))
            for scheme in ("https", "http")
            for slash in ("", "/")
        ]
        for fragment in dict.fromkeys((parts.fragment, ""))
    ]


def public_content_at(url: str) -> Name | None:
    """Never private content: a stranger's word must not open that to a moderator."""
    for alike in spellings(url):
        for model in ADDRESSED:
            ids = model.objects.filter(url__in=alike).values_list("id", flat=True)[:CANDIDATES]
            current = entities.find_all((model.aggregate_type, each) for each in ids).values()
            if found := visibility.public_among(current):
                return model.aggregate_type, max(found, key=lambda state: state.created_at).id
    return None


def stand_in_for(url: str) -> Name | None:
    """The item that an earlier notice about this unknown address made."""
    earlier = Notice.objects.filter(url__in=[url, *spellings(url)[1]], matched=False)
    return earlier.values_list("target_type", "target_id").first()
