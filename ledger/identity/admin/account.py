"""Each staff member's own page, where they set their time zone and turn two-step login on and off."""

from base64 import b64encode
from typing import Any

import qrcode
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from qrcode.image.svg import SvgPathFillImage

from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run, show_on
from ledger.admin.navigation import Entry
from ledger.errors import Invalid, InvalidTransition, RateLimited
from ledger.identity import accounts, logins, services, totp
from ledger.identity.models import OWN_ACCOUNT
from ledger.identity.views import code_field

# The encrypted key that the page showed, until a code confirms it.
OFFERED_KEY = "identity_offered_key"


class Confirmation(forms.Form):
    code = code_field()
    password = forms.CharField(
        label="Your password", strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )


class TimeZone(forms.Form):
    time_zone = forms.ChoiceField(choices=lambda: [(name, name) for name in services.time_zones()])


@pages.page("account/", name="account", permission=OWN_ACCOUNT, sidebar=Entry("Access", "Your account", "person", 90))
def account(request: HttpRequest) -> HttpResponse:
    return pages.render(request, "identity/account.html", "Your account", panels=pages.panels_for("account", request))


@pages.page("account/time-zone/", name="time_zone", permission=OWN_ACCOUNT)
def time_zone(request: Any) -> HttpResponse:
    command = Command(
        "time-zone",
        "Set your time zone",
        OWN_ACCOUNT,
        lambda request, time_zone: services.set_own_time_zone(staff=request.user, time_zone=time_zone),
        TimeZone,
        explanation="These pages show times in it, and read the times that you type in it. The REST API stays in UTC.",
        done="Your time zone is set.",
        initial=lambda: {"time_zone": request.user.time_zone},
    )
    return ask_and_run(request, command, back=reverse("admin:account"))


@pages.page("account/two-step/", name="two_step", permission=OWN_ACCOUNT)
def two_step(request: Any) -> HttpResponse:
    staff, session = request.user, request.session
    is_on = bool(staff.secret.totp_key)
    if not is_on and OFFERED_KEY not in session:
        session[OFFERED_KEY] = totp.new_key(staff)
    form = Confirmation(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            _switch(request, on=not is_on, **form.cleaned_data)
        except (Invalid, InvalidTransition, RateLimited) as error:
            show_on(form, error)
        else:
            messages.success(request, f"Two-step login is {'off' if is_on else 'on'}.")
            return redirect("admin:account")
    offer = {} if is_on else _offer(*totp.for_authenticator(staff, session[OFFERED_KEY]))
    return pages.render(request, "identity/two_step.html", "Two-step login", form=form, **offer)


def _switch(request: Any, *, on: bool, password: str, code: str) -> None:
    staff, visitor = request.user, logins.Visitor.of(request)
    logins.confirm_password(visitor, staff, password, field="password")
    if on:
        totp.enable(staff, key=request.session[OFFERED_KEY], code=code)
        del request.session[OFFERED_KEY]
        # They were opened without a code.
        accounts.end_sessions(staff.id, keep=request.session.session_key)
    else:
        logins.check_code(visitor, staff, code)
        totp.disable(staff)


def _offer(key: str, url: str) -> dict[str, Any]:
    picture = qrcode.make(url, image_factory=SvgPathFillImage).to_string()
    return {"key": " ".join(key[n : n + 4] for n in range(0, len(key), 4)), "picture": b64encode(picture).decode()}
