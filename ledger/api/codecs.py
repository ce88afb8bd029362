"""JSON in and out, with numbers kept exactly."""

from collections.abc import Iterable, Mapping
from typing import IO, Any

import msgspec
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from ledger.formats import canonical, limits

encode = msgspec.json.Encoder(decimal_format="number", enc_hook=canonical.as_text).encode


class ExactJSONParser(BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[bytes], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        return canonical.parse(stream.read(limits.BATCH_BYTES))


class BatchParser(ExactJSONParser):
    def parse(self, stream: IO[bytes], *args: Any, **kwargs: Any) -> Any:
        return canonical.parse_lazily(stream.read(limits.BATCH_BYTES))


class ExactJSONRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        return b"" if data is None else encode(data)


class FirstRenderer(DefaultContentNegotiation):
    """Each path has one format, whatever the headers say: plain `curl -d` works."""

    def select_parser(self, request: Request, parsers: Iterable[BaseParser]) -> BaseParser | None:
        exact = next((parser for parser in parsers if isinstance(parser, ExactJSONParser)), None)
        return super().select_parser(request, parsers) or exact

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> Any:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
