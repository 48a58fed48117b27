"""Run by an RQ worker's own interpreter: list the worker's running jobs, or requeue some. See ../workers.py."""

# mypy: disable-error-code="import-not-found"

from __future__ import annotations

import json
import socket
import sys
import time
from calendar import timegm
from typing import Any

from rq.cli import main
from rq.cli.helpers import CliConfig
from rq.exceptions import NoSuchJobError


def running(pids: list[int]) -> list[dict[str, Any]]:
    tasks = []
    for worker in config.worker_class.all(connection=config.connection):
        if worker.hostname == socket.gethostname() and worker.pid in pids:
            for job in filter(None, map(fetch, jobs_of(worker))):
                began_at = timegm(job.started_at.utctimetuple()) if job.started_at else time.time()
                tasks.append({"id": job.id, "name": job.func_name, "age_s": time.time() - began_at})
    return tasks


def jobs_of(worker: Any) -> list[str]:
    if hasattr(worker, "get_current_executions"):  # RQ 3
        return [execution.job_id for execution in worker.get_current_executions()]
    return list(filter(None, [worker.get_current_job_id()]))


def send_again(tasks: list[dict[str, Any]]) -> dict[str, list[str]]:
    sent, lost = [], []
    for task in tasks:
        job = fetch(task["id"])
        status = job and job.get_status()
        if status not in ("failed", "started"):  # it finished, or its own Retry has taken it up
            continue
        if status == "started" and request["after_cut"]:  # it has survived the cut
            continue
        if not task["send"]:
            lost.append(job.id)
            continue
        sent.append(job.id)
        if status == "failed":
            job.requeue(at_front=True)
        else:  # its worker was killed before it could mark the job as failed
            registry = job.started_job_registry
            getattr(registry, "remove_executions", registry.remove)(job)
            queue = config.queue_class(job.origin, connection=config.connection, serializer=serializer)
            queue.enqueue_job(job, at_front=True)
    return {"sent": sent, "lost": lost, "not_known": []}


def fetch(job_id: str) -> Any:
    try:
        return config.job_class.fetch(job_id, connection=config.connection, serializer=serializer)
    except NoSuchJobError:
        return None


request = json.load(sys.stdin)
command, *arguments = request["arguments"]
options = main.commands[command].make_context(command, arguments).params
config, serializer = CliConfig(**{name: value for name, value in options.items() if value}), options.get("serializer")
answer = send_again(request["tasks"]) if "tasks" in request else running(request["pids"])
print(request["prefix"] + json.dumps(answer), flush=True)
