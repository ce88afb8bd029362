"""Generated files, and short ways to upload them."""

import zlib
from io import BytesIO
from random import Random

from django.core.files.storage import default_storage
from PIL import Image
from pillow_heif import register_heif_opener

from attachments import services
from attachments.models import Attachment
from attachments.storage import files
from ledger.runtime import file_storage
from tests.support.background import run_jobs

PDF = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"

# Tests write HEIC files before any scan has loaded the library.
register_heif_opener()


def picture(kind="PNG", *, seed=0, mode="RGB", frames=1, **options):
    rng = Random(seed)
    first, *later = [Image.frombytes("RGB", (64, 48), rng.randbytes(64 * 48 * 3)).convert(mode) for _ in range(frames)]
    output = BytesIO()
    first.save(output, kind, **({"save_all": True, "append_images": later} if later else {}), **options)
    return output.getvalue()


def png_claiming(width, height):
    """A small PNG whose header declares another size."""
    content = picture()
    header = b"IHDR" + width.to_bytes(4) + height.to_bytes(4) + content[24:29]
    return content[:12] + header + zlib.crc32(header).to_bytes(4) + content[33:]


def form(content, name="photo.png", **fields):
    """A multipart body and its content type. The name goes into the header just as it is."""
    parts = [f'name="{field}"\r\n\r\n{value}'.encode() for field, value in fields.items() if value is not None]
    parts.append(f'name="file"; filename="{name}"\r\nContent-Type: image/png\r\n\r\n'.encode() + content)
    body = b"".join(b"--edge\r\nContent-Disposition: form-data; " + part + b"\r\n" for part in parts)
    return body + b"--edge--\r\n", "multipart/form-data; boundary=edge"


def send(api, content, name="photo.png", *, key=None, owner_user_id="u1", **fields):
    body, content_type = form(content, name, owner_user_id=owner_user_id, **fields)
    headers = {"Idempotency-Key": key} if key else {}
    return api.client.generic("POST", "/api/v1/attachments/", body, content_type, headers=headers)


def pending(content=None, name="photo.png", owner="u1", post_id=None, **more):
    file = BytesIO(content or picture())
    return services.upload(file=file, file_name=name, owner_user_id=owner, post_id=post_id, **more)


def scanned(*args, **kwargs):
    attachment = pending(*args, **kwargs)
    run_jobs()
    return now(attachment)


def quarantined(*args, reason="Unkind", **kwargs):
    return services.quarantine(attachment_id=scanned(*args, **kwargs).id, reason=reason)


def now(attachment):
    return Attachment.objects.get(id=attachment.id)


def stored_keys(folder=files.FOLDER):
    folders, keys = file_storage.listing(folder)
    return set(keys).union(*map(stored_keys, folders))


def stored_bytes(key):
    with default_storage.open(key) as file:
        return file.read()
