import logging

from celery import shared_task

from config.logs import WithoutValues


@shared_task(name="tests.crash")
def crash(text):
    raise ValueError(text.upper())


def test_log_names_a_tasks_exception_but_not_its_message(caplog):
    caplog.handler.setFormatter(WithoutValues())
    with caplog.at_level(logging.ERROR):
        crash.apply(["a member's text"])
    assert ("raised unexpected: ValueError" in caplog.text, "MEMBER" in caplog.text) == (True, False)
