"""Short runs of what `make faults` does at length."""

from tests.faults import sabotage, trial
from tests.faults.injector import SHARES, schedule
from tests.faults.notebook import PROMISES


def test_every_promise_is_kept_through_each_kind_of_fault(tmp_path):
    outcome = trial.run(tmp_path, schedule(len(SHARES), seed=1), writes=2000, seed=1)
    assert outcome.problems == {}
    assert outcome.faults.keys() == SHARES.keys()
    assert outcome.figures["Requests unknown at first"]
    assert outcome.figures["Probes while the database was down"]


def test_every_check_fails_when_its_promise_is_broken_on_purpose(tmp_path):
    outcome = trial.run(
        tmp_path,
        ["crash_postgres", "freeze_worker", "freeze_relay"],
        writes=1500,
        seed=1,
        sabotage=list(sabotage.BREAKS),
        catch_up_seconds=3,
    )
    assert outcome.problems.keys() == PROMISES.keys()
