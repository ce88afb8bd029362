"""Commands in the admin: a button, a page that asks, and one call of a service."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from ledger import access
from ledger.acts import Act
from ledger.admin import form_keys, pages
from ledger.admin.act_forms import form_for
from ledger.admin.links import url_of
from ledger.errors import LedgerError, NotFound


@dataclass(frozen=True)
class Command:
    name: str
    label: str
    permission: str
    # Takes the request, the entity if the command is an entity's, and the form's fields by name. It may return
    # a response, or a job or an aggregate to go to.
    run: Callable[..., Any]
    form: type[forms.Form] = forms.Form
    explanation: str = ""
    # Or a function of what was made or changed, which says what came of it.
    done: str | Callable[[Any], str] = "Done."
    # Whether an entity's page offers it.
    when: Callable[[Any], bool] = lambda state: True
    dangerous: bool = False
    # Takes the entity if the command is an entity's, and gives what the form starts with.
    initial: Callable[..., dict[str, Any]] = lambda *subject: {}
    # Takes the request and the entity, and gives panels to show above the form.
    panels: Callable[..., list[Any]] = lambda request, *subject: []
    # Takes the entity and the form's fields, and gives a warning that must be confirmed first, or None.
    warning: Callable[..., str | None] = lambda *subject, **fields: None

    @classmethod
    def of(cls, act: Act, *, then: Callable[[HttpRequest, Any], Any] | None = None, **changes: Any) -> "Command":
        """An act's button and form. `then` takes what the service gave, and may answer with a page of its own."""

        def run(request: HttpRequest, *subject: Any, **fields: Any) -> Any:
            outcome = act.service(**fields, **act.arguments(request.user, str(subject[0].id) if subject else None))
            return then(request, outcome) if then else outcome

        shared = ("name", "label", "permission", "explanation", "done", "when", "dangerous")
        declared = {name: getattr(act, name) for name in shared}
        return replace(cls(**declared, run=run, form=form_for(act.input, act.asks)), **changes)


def commands_of(*acts: Act) -> tuple[Command, ...]:
    return tuple(map(Command.of, acts))


def named(commands: Iterable[Command], name: str) -> Command:
    for command in commands:
        if command.name == name:
            return command
    raise NotFound("There is no such command.")


def ask_and_run(request: HttpRequest, command: Command, *subject: Any, back: str, **context: Any) -> HttpResponse:
    access.require(request.user, command.permission)
    # A page that offers the commands of many entities asks to be returned to.
    came_from = request.GET.get("next", "")
    came_from = came_from if came_from.startswith("/") and url_has_allowed_host_and_scheme(came_from, None) else ""
    back = came_from or back
    posted = request.method == "POST"
    initial = request.GET.dict() | command.initial(*subject)
    form = command.form(request.POST, request.FILES) if posted else command.form(initial=initial)
    is_ready = form.is_valid() and confirmed(form, command.warning(*subject, **form.cleaned_data))
    # What the first sending did may be why a second is not valid.
    if is_ready or form_keys.was_sent(request):
        try:
            outcome = form_keys.once(request, lambda: command.run(request, *subject, **form.cleaned_data), back=back)
        except LedgerError as error:
            show_on(form, error)
        else:
            if isinstance(outcome, HttpResponseBase):
                return outcome  # type: ignore[return-value]
            messages.success(request, command.done(outcome) if callable(command.done) else command.done)
            return redirect(came_from or url_of(outcome) or back)
    context["panels"] = command.panels(request, *subject)
    return pages.render(
        request, "ledger/command.html", command.label, command=command, form=form, back=back, subject=subject, **context
    )


def confirmed(form: forms.BaseForm, warning: str | None) -> bool:
    """Whether to go on. With a warning, the form gains a box that must be ticked."""
    if warning:
        form.fields["despite_warning"] = forms.BooleanField(label="Send it as it is", required=False)
        if not form["despite_warning"].data:
            form.add_error(None, warning)
    return not form.errors


def show_on(form: forms.BaseForm, error: LedgerError) -> None:
    field = (error.field or "").removeprefix("payload.")
    form.add_error(field if field in form.fields else None, error.message)
