"""Short ways to report, act and read back, over REST."""

from ledger import reading
from tests.support.accounts import Api
from tests.support.database import sql


def made(response, status=201):
    assert response.status_code == status, response.content
    return response.json()


def done(response):
    return made(response, 200)


def event_types(aggregate_type, aggregate_id):
    return [event.stored.event_type for event in reading.history(aggregate_type, aggregate_id)]


class Desk:
    """The platform and two moderators."""

    def __init__(self):
        self.platform, self.ann, self.ben = Api("platform"), Api("moderator"), Api("moderator")

    def try_report(self, reporter="u2", target="p1", target_type="post", reason="spam", **more):
        body = {"target_type": target_type, "target_id": target, "reporter_id": reporter, "reason": reason}
        return self.platform.post("reports/", body | more)

    def report(self, *arguments, **more):
        return made(self.try_report(*arguments, **more))

    def try_act(self, action="hide", target="p1", target_type="post", **more):
        body = {"action": action, "target_type": target_type, "target_id": target, "reason": "It is an advert"}
        return self.ann.post("actions/", body | more)

    def act(self, *arguments, **more):
        return made(self.try_act(*arguments, **more))

    def reverse(self, action):
        return self.ann.post(f"actions/{action['id']}/reverse/", {"reason": "A mistake"})

    def suspend(self, member="u1", **more):
        return made(self.ann.post("suspensions/", {"user_id": member, "reason": "Repeated adverts"} | more))

    def resolve(self, report, resolution="upheld", **more):
        return self.ann.post(f"cases/{report['case_id']}/resolve/", {"resolution": resolution} | more)

    def try_appeal(self, decision, member="u1"):
        body = {"decision_id": decision["id"], "appellant_id": member, "statement": "It was a joke"}
        return self.platform.post("appeals/", body)

    def appeal(self, *arguments):
        return made(self.try_appeal(*arguments))

    def judge(self, appeal, outcome="overturned", by=None):
        return (by or self.ben).post(f"appeals/{appeal['id']}/decide/", {"outcome": outcome, "reason": "Reviewed"})

    def state(self, aggregate_type="post", aggregate_id="p1", **query):
        return done(self.platform.get(f"entities/{aggregate_type}/{aggregate_id}/", **query))["state"]

    def read(self, path, **query):
        answer = done(self.ann.get(path, **query))
        return answer.get("results", answer)


def copy_case(case_id, numbers):
    """Fill the state tables with copies of a case on a post, each with its own post, author and reports."""
    ((post_id,),) = sql("SELECT target_id FROM moderation_case WHERE id = %s", [case_id])
    changes = {
        "content_post": ("id", post_id, "'id', 'p-' || n, 'author_user_id', 'u-' || n"),
        "moderation_report": (
            "case_id",
            case_id,
            "'id', original.id || n, 'case_id', 'c-' || n, 'target_id', 'p-' || n",
        ),
        "moderation_case": (
            "id",
            case_id,
            "'id', 'c-' || n, 'target_id', 'p-' || n, 'user_id', 'u-' || n, "
            "'queued_at', original.queued_at + n * interval '1s'",
        ),
    }
    for table, (column, value, changed) in changes.items():
        sql(
            f"INSERT INTO {table} SELECT copy.* FROM {table} AS original, generate_series(%s::int, %s::int) AS n,"
            f" jsonb_populate_record(original, jsonb_build_object({changed})) AS copy WHERE original.{column} = %s",
            [numbers[0], numbers[-1], value],
        )
        sql(f"ANALYZE {table}")
