import httpx
from playwright.sync_api import expect

from moderation.models import Case
from tests.support.accounts import staff_with
from tests.support.background import wait_for
from tests.support.browser import log_in
from tests.support.discourse import KEY, Discourse
from tests.support.receiver import LOOPBACK


def test_an_owner_connects_a_forum_and_a_decision_on_its_flag_takes_effect_there(page, processes):
    site = processes.serve("up", MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK)
    with Discourse() as forum:
        ann, bob = forum.add_user("ann"), forum.add_user("bob")
        forum.add_post(ann, topic := forum.add_topic(ann, "Chains"), "Which oil?")
        log_in(page, site.url, staff_with("owner"))
        page.get_by_role("link", name="Connections").click()
        page.get_by_role("link", name="Connect Discourse").click()
        for field, text in {"name": "forum", "url": forum.url, "api_key": KEY}.items():
            page.fill(f"[name={field}]", text)
        page.get_by_role("button", name="Connect Discourse").click()
        hook_url, secret = page.inner_text("#hook-url"), page.inner_text("#secret")
        page.get_by_role("link", name="See its health").click()

        forum.hooks.clear()
        # Longer than what a stranger may send to any other page.
        advert = forum.add_post(bob, topic, "Buy my snake oil. " * 5000)
        flagged = forum.flag(advert, ann)
        for hook in forum.hooks:
            assert httpx.post(hook_url, content=hook.body, headers=hook.headers(secret), trust_env=False).is_success
        page.goto(f"{site.url}/admin/moderation/queue/{wait_for(Case.objects.first).id}/")
        page.get_by_text("Hide post").click()
        page.get_by_role("button", name="Decide and stay").click()
        wait_for(lambda: advert["deleted_at"] and flagged["status"] == 1)
        page.reload()
        expect(page.locator("#outcome")).to_contain_text("enforced")
