"""The case page, and the steps that are taken on it."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from ledger import access, entities, visibility
from ledger.admin import form_keys, pages
from ledger.admin.commands import confirmed, show_on
from ledger.admin.names import names_of
from ledger.admin.references import title_of
from ledger.errors import Forbidden, InvalidTransition, LedgerError, NotFound, VersionConflict
from ledger.identity.events import USER
from moderation import acts, events, inputs, permissions
from moderation.admin import case_timeline, evidence, forms, surroundings
from moderation.admin.queue_page import move_on
from moderation.member_pages import reporter_names
from moderation.models import Action, Case, Suspension
from moderation.permissions import READ_CASES, WORK_CASES
from moderation.queries import queue, standing, targets
from moderation.queries.targets import Target
from moderation.reasons import ordered, standard
from moderation.services import actions, cases, claims, rules

ROUTE = "moderation/queue/<str:case_id>/"
KEYS = {"hide": "h", "restore": "b", "lock": "l", "warn": "w", "suspend": "s"}


@pages.page(ROUTE, name="moderation_case", permission=READ_CASES)
def case_page(request: HttpRequest, case_id: str) -> HttpResponse:
    return _render(request, case_id)


@pages.page(f"{ROUTE}decide/", name="moderation_decide", permission=WORK_CASES)
def decide(request: HttpRequest, case_id: str) -> HttpResponse:
    if request.method != "POST":
        return redirect("admin:moderation_case", case_id)
    form = forms.CaseDecision(request.POST)
    if not form.is_valid():
        return _render(request, case_id, form, status=400)
    decision = form.decision()
    if decision["resolution"] == "dismissed" and not decision["measures"] and not form.cleaned_data["hidden"]:
        case = entities.get(Case, case_id)
        if question := _question_on_dismissal(targets.find(case.target_type, case.target_id), request.user):
            form.add_error(None, question)
            return _render(request, case_id, form, status=400)
    if not confirmed(form, reporter_names.warning(decision["reason"], [case_id])):
        return _render(request, case_id, form, status=400)
    try:
        case = form_keys.once(
            request, lambda: acts.RESOLVE.service(by=request.user, case_id=case_id, **decision), back=request.path
        )
    except (VersionConflict, InvalidTransition) as error:
        return _render(request, case_id, form, conflict=error, status=error.status)
    except Forbidden:
        raise
    except LedgerError as error:
        show_on(form, error)
        return _render(request, case_id, form, status=error.status)
    messages.success(
        request, " ".join([f"{title_of(case, request.user)} {case.resolution}.", *_effects(decision["measures"], case)])
    )
    return redirect("admin:moderation_case", case_id) if "stay" in request.POST else move_on(request)


@pages.page(f"{ROUTE}step/", name="moderation_step", permission=WORK_CASES)
def step(request: HttpRequest, case_id: str) -> HttpResponse:
    case, name = entities.get(Case, case_id), request.POST.get("step")
    try:
        match name:
            case "take" | "takeover":
                claims.assign(case_id=case_id, takeover=name == "takeover")
            case "release":
                claims.release(case_id=case_id)
                return redirect("admin:moderation_queue")
            case "skip":
                if case.assigned_moderator_user_id == request.user.id and not case.resolved_at:
                    claims.release(case_id=case_id)
                return move_on(request, after=None if case.resolved_at else case_id)
            case "note":
                note = forms.Note(request.POST)
                if note.is_valid():
                    here = reverse("admin:moderation_case", args=[case_id])
                    form_keys.once(request, lambda: cases.add_note(case_id=case_id, **note.cleaned_data), back=here)
                else:
                    messages.error(request, f"The note was not added. {note.errors['text'][0]}")
            case str():
                raise NotFound("There is no such step.")
    except InvalidTransition as error:
        messages.error(request, error.message)
    return redirect("admin:moderation_case", case_id)


def _effects(measures: list[str], case: Case) -> list[str]:
    """What came of each measure. The decision was all or none."""
    noun = case.object_noun
    said = {"hide": f"The {noun} is hidden.", "restore": f"The {noun} is restored.", "lock": "The thread is locked."}
    said |= {"warn": "The member is warned.", "suspend": "The member is suspended."}
    if "restore" in measures:
        said["restore"] += standing.after_showing(targets.find(case.target_type, case.target_id).state)
    return [said[measure] for measure in measures]


def _question_on_dismissal(target: Target, user: Any) -> str | None:
    if withheld := target.state and target.state.withheld_because():
        return f"The {target.noun} {withheld}. Release it first, or say that it stays hidden."
    return (
        f"The {target.object_noun} is hidden. Say whether to restore it."
        if _offered(target, user, ["restore"])
        else None
    )


def _offered(target: Target, user: Any, among: Sequence[str] = cases.MEASURES) -> dict[str, Target]:
    """The measures that this moderator may take, and that would change something."""
    return {
        measure: subject
        for measure, subject in cases.measures_for(target, among).items()
        if user.has_perm(permissions.for_measure(measure))
        and not (measure in actions.SETS and actions.why_needless(measure, subject))
    }


def _render(
    request: HttpRequest,
    case_id: str,
    form: forms.CaseDecision | None = None,
    *,
    conflict: LedgerError | None = None,
    status: int = 200,
) -> HttpResponse:
    access.require(request.user, READ_CASES)
    user, case = request.user, entities.get(Case, case_id)
    target = targets.find(case.target_type, case.target_id)
    decisions: list[Action | Suspension] = [
        *Action.objects.filter(case_id=case.id).order_by("id"),
        *Suspension.objects.filter(case_id=case.id),
    ]
    names, reasons = names_of([case.assigned_moderator_user_id, case.decided_by], user), queue.reasons_of([case.id])
    may_work, holder = user.has_perm(WORK_CASES), case.assigned_moderator_user_id
    member_id = case.user_id if case.resolved_at else target.user_id
    may_decide = may_work and not case.resolved_at and holder in (None, user.id)
    private = bool(target.state and visibility.is_private(target.state))
    withheld = private and evidence.is_refresh(request)
    around = None if withheld else surroundings.of(target, user, private=private)
    if private and not withheld:
        cases.record_reading([target.state, *(around.shown if around else ())], case_id=case.id)
    return pages.render(
        request,
        "moderation/case.html",
        title_of(case, user),
        status=status,
        case=case,
        priority=case.priority_at(timezone.now()),
        reasons=reasons[case.id],
        holder=names.get(holder or ""),
        decider=names.get(case.decided_by or ""),
        mine=holder == user.id,
        may_work=may_work,
        may=evidence.permitted(user),
        private=private,
        above=pages.panels_for("above a case", request, *target.name),
        content=evidence.content(target, case, user, withheld=withheld),
        panels=pages.panels_for("case target", request, target.type, target.id),
        cautions=evidence.cautions(request, [*cases.measures_for(target), "close_flag"], [target.id])
        if ":" in target.id
        else [],
        surroundings=around,
        record=evidence.record_of(member_id) if member_id else None,
        decisions=evidence.with_statuses(decisions),
        reason=next((one.reason for one in decisions if one.created_at == case.resolved_at), None),
        story=case_timeline.of(case, decisions, user),
        story_is_cut=case.version > case_timeline.STEPS_SHOWN,
        form=form,
        choices=_choices(case, target, [reason for reason, _ in reasons[case.id]], form, user) if may_decide else None,
        conflict=conflict,
        changes=_changes(case, form, user) if conflict and form else [],
    )


def _choices(
    case: Case, target: Target, reasons: list[str], form: forms.CaseDecision | None, user: Any
) -> dict[str, Any]:
    """What the decision's form offers, and what it starts with. After a refusal, that is what was sent."""
    in_force = rules.in_force()
    by_id = {rule.id: rule for rule in in_force}
    sent: Any = form.data if form else None
    likely = next((by_id[reason] for reason in reasons if reason in by_id), rules.GENERAL)
    rule = by_id.get(sent.get("rule"), likely) if sent else likely
    measures = [
        {
            "name": measure,
            "key": KEYS[measure],
            "label": f"{measure.capitalize()} {subject.object_noun}"
            if measure in actions.SETS
            else measure.capitalize(),
        }
        for measure, subject in _offered(target, user).items()
    ]
    subjects = {subject.name for subject in cases.measures_for(target).values()} | (
        {(USER, target.user_id)} if target.user_id else set()
    )
    stands = [one for name in sorted(subjects) for one in standing.on(*name)]
    provisional = cases.undone_by_dismissal(case.id)
    return {
        "measures": measures,
        "standing": [
            *evidence.standing_notice("This stands already:", [one for one in stands if one not in provisional]),
            *evidence.standing_notice("An automation decided this, and dismissing the case undoes it:", provisional),
        ],
        "may_restore": any(measure["name"] == "restore" for measure in measures),
        "asks": _question_on_dismissal(target, user),
        "hidden": sent and sent.get("hidden"),
        "chosen": sent.getlist("choice") if sent else [],
        "rules": [(one, _standard_reason(case, target, one)) for one in in_force],
        "rule": rule.id,
        "reason": sent.get("reason", "") if sent else _standard_reason(case, target, rule),
        "lengths": inputs.LENGTHS,
        "length": sent.get("length") if sent else "7",
    }


def _standard_reason(case: Case, target: Target, rule: Any) -> str:
    what = "conduct" if target.type == USER else target.noun
    return ordered(what) if case.ordered_category else standard(what, str(rule))


def _changes(case: Case, form: forms.CaseDecision, reader: Any) -> list[Any]:
    seen = form.cleaned_data
    return [
        *case_timeline.since(events.CASE, case.id, seen["expected_version"], reader),
        *case_timeline.since(case.target_type, case.target_id, seen["expected_target_version"], reader),
    ]
