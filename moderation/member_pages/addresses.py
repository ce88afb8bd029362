"""Finding what is at a web address, from what the ledger holds. Nothing is ever fetched."""

import re
from itertools import product
from urllib.parse import SplitResult, urlsplit, urlunsplit

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.utils.encoding import iri_to_uri, uri_to_iri
from django.utils.translation import gettext as _

from ledger import entities, visibility
from ledger.entities import Name
from ledger.erasure.statistics import looked_up
from ledger.errors import Invalid
from ledger.identity.models import Member
from moderation.content.models import Item, Post, Thread
from moderation.member_pages.models import Notice

# A thread may have the address of its first post, and the post is what was read there.
ADDRESSED = (Post, Item, Thread, Member)
CANDIDATES = 20
ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")


def checked(url: str) -> str:
    url = url.strip() if re.match(r"\s*[A-Za-z][\w+.-]*://", url) else f"https://{url.strip()}"
    try:
        URLValidator(["http", "https"])(url)
    except ValidationError:
        raise Invalid(_("Enter a whole web address, such as https://example.org/posts/12."), field="url") from None
    return url


def canonical(url: str) -> SplitResult:
    """One form for all the ways to write an address."""
    parts = urlsplit(url)
    host = re.sub(r"^www\.|:(443|80)$", "", parts.netloc.lower())
    # Discourse's Share button adds `u`, the sharer. Elsewhere, `u` may be what names the page.
    tracking = ("utm_", "u=") if re.search(r"/[tp]/", parts.path) else ("utm_",)
    query = "&".join(pair for pair in parts.query.split("&") if not pair.startswith(tracking))
    return SplitResult("https", host, *map(_escaped, (parts.path.rstrip("/"), query, parts.fragment)))


def spellings(url: str) -> list[list[str]]:
    """The ways to write the same address: first with its fragment, which may name one post on a page."""
    parts = canonical(url)
    hosts = {parts.netloc, f"www.{parts.netloc}", urlsplit(url).netloc.lower()}
    return [[url]] + [
        [
            written(urlunsplit((scheme, host, parts.path + slash, parts.query, fragment)))
            for scheme, host, slash in product(("https", "http"), hosts, ("", "/"))
            for written in (str, uri_to_iri, _in_small_escapes)
        ]
        for fragment in dict.fromkeys((parts.fragment, ""))
    ]


def public_content_at(url: str) -> Name | None:
    """Never private content: a stranger's word must not open that to a moderator."""
    for alike in spellings(url):
        for model in ADDRESSED:
            ids = looked_up(model.objects.filter(url__in=alike).values_list("id", flat=True), CANDIDATES)
            current = entities.find_all((model.aggregate_type, each) for each in ids).values()
            if found := visibility.public_among(current):
                return model.aggregate_type, max(found, key=lambda state: state.created_at).id
    return None


def stand_in_for(url: str) -> Name | None:
    """The item that an earlier notice about this unknown address made."""
    wanted = canonical(url)
    # Notices keep the address as it was written, so only the host can narrow the search.
    on_site = Notice.objects.filter(url__icontains=wanted.netloc, matched=False).order_by("id")
    earlier = on_site.values_list("url", "target_type", "target_id")
    return next(((kind, id_) for written, kind, id_ in earlier if written and canonical(written) == wanted), None)


def _escaped(part: str) -> str:
    return ESCAPE.sub(lambda found: found[0].upper(), iri_to_uri(uri_to_iri(part)))


def _in_small_escapes(url: str) -> str:
    """As WordPress writes them."""
    return ESCAPE.sub(lambda found: found[0].lower(), url)
