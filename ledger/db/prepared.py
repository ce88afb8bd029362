"""Small, frequent queries, prepared once and sent straight to libpq.

A write is about ten of them, and a psycopg cursor costs almost as much again as each one's round trip.
"""

import re
from typing import Any

import psycopg
from psycopg import errors, pq
from psycopg.adapt import PyFormat, Transformer

_PLACEHOLDER = re.compile(r"(?<!%)%(?:\((\w+)\))?([sb])")
_SUCCEEDED = (pq.ExecStatus.TUPLES_OK, pq.ExecStatus.COMMAND_OK)


class HotQuery:
    def __init__(self, driver: psycopg.Connection[Any], query: str, *, name: str | None) -> None:
        """With no name it is not prepared, as behind a pooler."""
        self.driver, self._name = driver, name
        self._keys: list[str | int] = []
        self._formats: list[PyFormat] = []
        self._query = _PLACEHOLDER.sub(self._numbered, query).replace("%%", "%").encode()
        self._adapt = Transformer(driver)
        # A statement for each set of parameter types, which psycopg chooses by value.
        self._statements: dict[tuple[int, ...] | None, bytes] = {}

    def rows(self, params: Any, *, binary: bool) -> list[tuple[Any, ...]]:
        adapt, server = self._adapt, self.driver.pgconn
        ordered = [params[key] for key in self._keys] if isinstance(params, dict) else params or ()
        values: Any = adapt.dump_sequence(ordered, self._formats)
        # psycopg starts a transaction only with its first query, and this may be that.
        if not self.driver.autocommit and server.transaction_status == pq.TransactionStatus.IDLE:
            _checked(server.exec_(b"BEGIN"))
        if self._name is None:
            result = server.exec_params(self._query, values, adapt.types, adapt.formats, binary)
        else:
            result = server.exec_prepared(
                self._statements.get(adapt.types) or self._prepare(), values, adapt.formats, binary
            )
        if not _checked(result).ntuples:
            return []
        adapt.set_pgresult(result)
        return adapt.load_rows(0, result.ntuples, tuple)

    def _prepare(self) -> bytes:
        name = f"{self._name}_{len(self._statements)}".encode()
        _checked(self.driver.pgconn.prepare(name, self._query, self._adapt.types))
        self._statements[self._adapt.types] = name
        return name

    def _numbered(self, placeholder: re.Match[str]) -> str:
        key = placeholder[1] or len(self._keys)
        if key not in self._keys:
            self._keys.append(key)
            self._formats.append(PyFormat(placeholder[2]))
        return f"${self._keys.index(key) + 1}"


def _checked(result: pq.abc.PGresult) -> pq.abc.PGresult:
    if result.status not in _SUCCEEDED:
        error = errors.error_from_result(result)
        # With no code it is not the server's: libpq lost the connection, though it may not have marked it closed yet.
        raise error if error.sqlstate else psycopg.OperationalError(str(error))
    return result
