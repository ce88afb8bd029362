"""Indexing beside importing, and queries among a million generated posts beside ranking every match."""

import io
import itertools
import json
import random
import statistics
import time

from ledger import access
from ledger.log import relay
from ledger.operations.imports import Tally, import_lines
from moderation.content.search import searcher
from tests.benchmarks.measure import benchmark, report
from tests.support.database import sql
from tests.support.delivery import deliver

POSTS = 20_000
COPIES = 49
WORDS = [f"word{n}" for n in range(20_000)]
# Zipf's law: word0 is in nearly every post.
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
QUERIES = {
    "the commonest word": "word0",
    "a word in 3% of posts": "word100",
    "a word in 0.3% of posts": "word1000",
    "two common words": "word1 word2",
    "a phrase of common words": '"word3 word4"',
    "no match": "absent",
}
RANK_ALL = """
    SELECT stream FROM search_document, websearch_to_tsquery('english', %s) query
    WHERE aggregate_type = 'post' AND words @@ query ORDER BY ts_rank(words, query) DESC LIMIT 25
"""
OLDER_COPIES = """
    INSERT INTO search_document
        (stream, part, aggregate_type, created_at, thread_stream, thread_version, category_id, concealed, words)
    SELECT substr(sha256(stream || int4send(copy)), 1, 16), part, aggregate_type, created_at - copy * interval '1 day',
        substr(sha256(thread_stream || int4send(copy)), 1, 16), thread_version, category_id, concealed, words
    FROM generate_series(1, %s) copy, search_document ORDER BY 4
"""


def generated_lines():
    rng = random.Random(1)

    def line(kind, number, field, words, **payload):
        payload |= {field: " ".join(rng.choices(WORDS, cum_weights=WEIGHTS, k=words)), "author_user_id": number % 2000}
        return json.dumps(
            {"event_type": f"{kind}.created", "aggregate_type": kind, "aggregate_id": number, "payload": payload}
        )

    for number in range(POSTS):
        if number % 10 == 0:
            yield line("thread", number, "title", 6)
        yield line("post", number, "body", 30, thread_id=number - number % 10)


def seconds(work, *args, **kwargs):
    started = time.perf_counter()
    work(*args, **kwargs)
    return time.perf_counter() - started


@benchmark
def search():
    lines = list(generated_lines())
    importing = len(lines) / seconds(import_lines, io.BytesIO("\n".join(lines).encode()), Tally())
    relay.seal()
    indexing = len(lines) / seconds(deliver)
    report("Indexing an import", f"{indexing:,.0f} events/s; importing them {importing:,.0f}/s")

    # The rest of the million are older copies of the index's rows.
    indexes = sql("SELECT indexname, indexdef FROM pg_indexes WHERE indexname LIKE 'search%words'")
    sql(";".join(f"DROP INDEX {name}" for name, _ in indexes))
    sql(OLDER_COPIES, [COPIES])
    sql(";".join(definition for _, definition in indexes))
    sql("ANALYZE search_document")
    reader = access.RoleView(access.PLATFORM)
    for name, q in QUERIES.items():
        ours = statistics.median(seconds(searcher.search, by=reader, q=q, limit=25) for _ in range(5))
        plain = min(seconds(sql, RANK_ALL, [q]) for _ in range(2))
        report(
            f"Search of a million posts, {name}", f"{ours * 1000:,.0f} ms; ranking every match {plain * 1000:,.0f} ms"
        )
