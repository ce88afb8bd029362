"""Reading an upload's body in flat memory."""

from collections.abc import Mapping
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Any

from django.core.exceptions import SuspiciousMultipartForm
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from django.utils.http import parse_header_parameters
from rest_framework.parsers import BaseParser, DataAndFiles

from attachments import services
from ledger.errors import Invalid

# Room for the other fields, and for the form's own framing.
FORM_BYTES = 64 * 1024


class Spool(FileUploadHandler):
    """Writes to a file with no name, so that a killed server leaves no copy behind."""

    def __init__(self, cleanup: ExitStack) -> None:
        super().__init__()
        self._cleanup = cleanup
        self._file: IO[bytes] | None = None

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        if self._file:
            raise Invalid("Send one file in each request.", field="file")
        super().new_file(*args, **kwargs)
        self._file = self._cleanup.enter_context(TemporaryFile())  # noqa: SIM115

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        if self._file:
            self._file.write(raw_data)

    def file_complete(self, file_size: int) -> UploadedFile:
        return UploadedFile(self._file, self.file_name, size=file_size)


class Ending:
    """Watches a form's bytes for its closing boundary. Django's parser takes whatever came before the body stopped."""

    def __init__(self, stream: IO[bytes], content_type: str) -> None:
        self._stream, self._tail = stream, b""
        self._closing = f"\n--{parse_header_parameters(content_type)[1].get('boundary', '')}--".encode()
        self.is_closed = False

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        seen = self._tail + data
        self.is_closed, self._tail = self.is_closed or self._closing in seen, seen[-len(self._closing) :]
        return data


class Form(MultiPartParser):
    def sanitize_file_name(self, file_name: str) -> str:
        # Django's own also drops the narrow space in a Mac's screenshots, and decodes "&amp;".
        return services.plain_name(file_name)


class UploadParser(BaseParser):
    media_type = "multipart/form-data"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Mapping[str, Any] | None = None) -> Any:
        meta = (parser_context or {})["request"].META
        stream = Ending(stream, meta["CONTENT_TYPE"])
        with ExitStack() as cleanup:
            try:
                fields, files = Form(meta, stream, [Spool(cleanup)], "utf-8").parse()
            except (MultiPartParserError, SuspiciousMultipartForm):
                raise Invalid("The body is not a valid multipart form.") from None
            if not stream.is_closed:
                raise Invalid("The form is cut short: it lacks its closing boundary.", field="file")
            if not files:
                raise Invalid("Is required, as a complete part of the form with a file name in UTF-8.", field="file")
            # From here on, Django closes the file when the request ends.
            cleanup.pop_all()
        return DataAndFiles(fields, files)
