from dataclasses import replace
from functools import partial
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string

from ledger import access
from ledger.admin import navigation, pages
from ledger.admin.commands import commands_of
from ledger.admin.lists import ReadOnlyAdmin
from ledger.admin.names import names_of
from ledger.errors import NotFound
from ledger.integrity import replay
from ledger.jobs import kinds, runner, services
from ledger.jobs.models import Job
from ledger.operations.jobs import api, replay_results
from ledger.runtime import heartbeats

navigation.link(
    "Operations",
    "Jobs",
    icon="manufacturing",
    url_name="admin:jobs_job_changelist",
    permission=access.CHECK_STATE,
    order=10,
)


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ("title", "state", "progress", "created_at", "finished_at")
    list_filter = ("status",)
    ordering = ("-id",)
    list_commands = commands_of(
        api.VERIFY,
        replace(
            api.REPLAY,
            name="check",
            label="Check for drift",
            service=partial(replay.start, check=True),
            explanation="Lists where the state differs from the ledger. It changes nothing.",
            done="The check has started.",
        ),
        replace(api.REPLAY, permission=access.REPLAY),
    )

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(kinds.visible_to(request.user))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        return Job.objects.filter(kind__in=kinds.visible_to(request.user))

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        job = self.get_object(request, object_id)
        if job is None:
            raise NotFound("There is no such job.")
        if request.method == "POST":
            services.cancel(job=job, by=request.user)
            return redirect(request.path)
        context = {
            "job": job,
            "may_cancel": services.may_cancel(request.user, job),
            "worker_trouble": runner.due().filter(id=job.id).exists() and heartbeats.trouble("worker"),
            # An app shows its own kind's result by supplying `jobs/results/KIND.html`.
            "result_templates": [f"jobs/results/{job.kind}.html", "jobs/results/plain.html"],
        }
        if job.kind == "replay" and job.result:
            context |= replay_results.context(job, request.user)
        if request.headers.get("HX-Request"):
            return render(request, "jobs/progress.html", context)
        return pages.render(
            request,
            "jobs/job.html",
            self.title(job),
            opts=self.opts,
            requested_by=names_of([job.requested_by], request.user).get(job.requested_by),
            **context,
        )

    @admin.display(description="Job")
    def title(self, job: Job) -> str:
        return "Check for drift" if job.params.get("check") else kinds.registered[job.kind].title

    @admin.display(description="Status")
    def state(self, job: Job) -> str:
        return render_to_string("jobs/status.html", {"job": job})

    def progress(self, job: Job) -> str:
        return f"{job.percent}%"
