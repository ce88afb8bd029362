"""Generated pictures and notes for the demo's posts, with a few in quarantine."""

from io import BytesIO
from math import cos, sin, tau
from random import Random
from typing import Any

from PIL import Image, ImageDraw

from attachments import services
from attachments.models import Attachment
from attachments.scans import scanner
from ledger import registry

PETALS = ("#e11d48", "#f59e0b", "#a855f7", "#f472b6", "#fb923c", "#f8fafc")
PICTURES = ("front-border.jpg", "first flowers.png", "allotment.webp", "by the shed.jpg", "window box.png")
NOTES = b"Generated demo data.\n\nMarch: sow under glass.\nMay: harden off.\nJune: plant out and mulch.\n"


def populate(rng: Random) -> None:
    post_model: Any = registry.models()["post"]
    newest = post_model.objects.filter(deleted=False, hidden=False).exclude(author_user_id=None).order_by("-created_at")
    posts = reversed(newest[:77:7])

    def attach(file_name: str, content: bytes) -> Attachment:
        post = next(posts)
        attachment = services.upload(
            file=BytesIO(content),
            file_name=file_name,
            owner_user_id=post.author_user_id,
            post_id=post.id,
            occurred_at=post.created_at,
        )
        scanner.conclude(attachment.id, scanner.examine(attachment, clamd_address=""))
        return attachment

    for name in PICTURES:
        attach(name, _garden(rng, name))
    attach("sowing calendar.txt", NOTES)
    services.delete(attachment_id=attach("wrong photo.jpg", _garden(rng, ".jpg")).id, reason="Uploaded by mistake.")

    attach("half a photo.jpg", _garden(rng, ".jpg")[:4000])
    private = attach("next door.jpg", _garden(rng, ".jpg"))
    services.quarantine(attachment_id=private.id, reason="Shows a neighbour's garden without their consent.")
    advert = _garden(rng, ".png", caption="CHEAP SEEDS!")
    first = attach("offer.png", advert)
    services.quarantine(attachment_id=first.id, reason="An advertisement.")
    services.block_hash(attachment_id=first.id)
    attach("my dahlias.png", advert)


def _garden(rng: Random, name: str, caption: str = "") -> bytes:
    image = Image.new("RGB", (900, 600), rng.choice(("#bae6fd", "#fde68a", "#ddd6fe")))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 430, 900, 600), "#4d7c0f")
    for x in range(80, 900, 125):
        y, size, colour = rng.randint(170, 380), rng.randint(18, 30), rng.choice(PETALS)
        draw.line((x, y, x + rng.randint(-15, 15), 520), "#166534", 7)
        for petal in range(6):
            draw.circle((x + 1.4 * size * cos(petal * tau / 6), y + 1.4 * size * sin(petal * tau / 6)), size, colour)
        draw.circle((x, y), size * 0.8, "#713f12")
    draw.text((450, 70), caption, "#b91c1c", anchor="mm", font_size=90)
    draw.text((20, 560), "Generated demo picture", "white", font_size=24)
    output = BytesIO()
    image.save(output, Image.registered_extensions()[name[name.rindex(".") :]])
    return output.getvalue()
