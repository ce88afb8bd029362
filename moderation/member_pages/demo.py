"""A stranger's generated notice for the demo's gardening forum."""

from random import Random

from moderation.member_pages import intake


def populate(rng: Random) -> None:
    intake.give_notice(
        url="https://gardening.example/gallery/prize-dahlias",
        explanation="This notice is generated for the demo. The photograph is mine, and I never allowed its use.",
        category="intellectual_property_infringements",
        good_faith=True,
        name="Demo Notifier",
        email="notifier@demo.example",
    )
