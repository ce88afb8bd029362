"""The admin's login and password change."""

from time import time
from typing import Any

from django import forms
from django.contrib import admin, auth, messages
from django.contrib.auth.views import LoginView, PasswordChangeView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from unfold.forms import AdminOwnPasswordChangeForm, AuthenticationForm
from unfold.widgets import BASE_INPUT_CLASSES

from ledger.admin.commands import show_on
from ledger.errors import Invalid, InvalidTransition, RateLimited
from ledger.identity import accounts, logins, services
from ledger.identity.backends import StaffBackend
from ledger.identity.models import Staff

# Between the password and the code, the session holds only this. To Django it is still anonymous.
AWAITING_CODE = "identity_awaiting_code"
CODE_SECONDS = 5 * 60
BROWSER_KNOWN_SECONDS = 365 * 24 * 3600


def code_field(**attrs: Any) -> forms.CharField:
    attrs |= {"autocomplete": "one-time-code", "inputmode": "numeric"}
    return forms.CharField(label="Code from your authenticator app", widget=forms.TextInput(attrs))


class PasswordForm(AuthenticationForm):
    def clean(self) -> Any:
        """The view checks the password, because a right one may not be the last step."""
        return self.cleaned_data


class CodeForm(forms.Form):
    code = code_field(autofocus=True, **{"class": " ".join(BASE_INPUT_CLASSES)})

    def __init__(self, request: HttpRequest, **kwargs: Any) -> None:
        super().__init__(**kwargs)


class Login(LoginView):
    template_name = "identity/login.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("admin:index") if request.user.is_active else super().get(request, *args, **kwargs)

    @property
    def at_second_step(self) -> bool:
        return "code" in self.request.POST and "password" not in self.request.POST

    def get_form_class(self) -> Any:
        return CodeForm if self.at_second_step else PasswordForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs) | admin.site.each_context(self.request)
        return context | {"title": "Log in", "app_path": self.request.get_full_path()}

    def form_valid(self, form: Any) -> HttpResponse:
        visitor = logins.Visitor.of(self.request)
        step = self._code_step if self.at_second_step else self._password_step
        try:
            return step(visitor, **form.cleaned_data)
        except (Invalid, RateLimited) as error:
            return refused(self, form, error)

    def _password_step(self, visitor: logins.Visitor, username: str, password: str) -> HttpResponse:
        staff = logins.check_password(visitor, username, password)
        if not staff.secret.totp_key:
            return self._admit(visitor, staff)
        self.request.session.flush()
        self.request.session[AWAITING_CODE] = [staff.id, staff.get_session_auth_hash(), time() + CODE_SECONDS]
        return self.render_to_response(self.get_context_data(form=CodeForm(self.request)))

    def _code_step(self, visitor: logins.Visitor, code: str) -> HttpResponse:
        staff_id, password_mark, deadline = self.request.session.get(AWAITING_CODE, ("", "", 0))
        staff = StaffBackend().get_user(staff_id) if time() < deadline else None
        if not (staff and constant_time_compare(password_mark, staff.get_session_auth_hash())):
            messages.warning(self.request, "That login has run out. Start again with your password.")
            return redirect(self.request.get_full_path())
        logins.check_code(visitor, staff, code)
        del self.request.session[AWAITING_CODE]
        return self._admit(visitor, staff)

    def _admit(self, visitor: logins.Visitor, staff: Staff) -> HttpResponse:
        logins.logged_in(visitor, staff, with_code=self.at_second_step)
        auth.login(self.request, staff)
        response = redirect(self.get_success_url())
        response.set_signed_cookie(
            logins.BROWSER_COOKIE,
            staff.id,
            max_age=BROWSER_KNOWN_SECONDS,
            path=reverse("admin:login"),
            secure=self.request.is_secure(),
            httponly=True,
            samesite="Strict",
        )
        return response


class OwnPasswordForm(AdminOwnPasswordChangeForm):
    def clean_old_password(self) -> str:
        """The view checks it, where guesses are counted."""
        return self.cleaned_data["old_password"]


class ChangePassword(PasswordChangeView):
    form_class = OwnPasswordForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return admin.site.each_context(self.request) | super().get_context_data(**kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        staff, given = form.user, form.cleaned_data
        try:
            logins.confirm_password(logins.Visitor.of(self.request), staff, given["old_password"], field="old_password")
            services.change_own_password(staff=staff, password=given["new_password1"])
        except (Invalid, InvalidTransition, RateLimited) as error:
            error.field = "old_password"
            return refused(self, form, error)
        auth.update_session_auth_hash(self.request, staff)
        accounts.end_sessions(staff.id, keep=self.request.session.session_key)
        return redirect("admin:password_change_done")


def refused(view: Any, form: forms.BaseForm, error: Invalid | InvalidTransition | RateLimited) -> HttpResponse:
    show_on(form, error)
    response = view.form_invalid(form)
    if isinstance(error, RateLimited):
        response.status_code = error.status
        response["Retry-After"] = error.details["retry_after"]
    return response
