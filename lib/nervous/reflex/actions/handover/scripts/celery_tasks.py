"""Run by a Celery worker's own interpreter: list the worker's running tasks, or send some again. See ../workers.py."""

# mypy: disable-error-code="import-not-found, untyped-decorator"

from __future__ import annotations

import json
import sys
import time
from typing import Any

import click
from celery.bin.celery import celery
from celery.utils.nodenames import default_nodename, host_format
from kombu.utils import json as kombu_json

REPLY_WAIT_S = 10


def running(app: Any, node: str) -> list[dict[str, Any]]:
    inspect = app.control.inspect([node], timeout=REPLY_WAIT_S, limit=1)
    replies = inspect.active()
    if not replies:
        sys.exit(f"{node} does not answer `celery inspect`")
    prefetched = (inspect.reserved() or {}).get(node, [])
    return [
        {
            "id": task["id"],
            "name": task["name"],
            "age_s": time.time() - (task["time_start"] or time.time()),
            "redelivered": not task["acknowledged"],
            "message": kombu_json.dumps(dict(task, listed_at=time.time())),
        }
        for task in replies[node] + prefetched
    ]


def restore(app: Any, task: dict[str, Any]) -> None:
    """Put back a message that a killed worker held. RabbitMQ does that at once; on Redis it would take an hour."""
    with app.connection_for_write() as connection:
        if connection.transport.driver_type != "redis":
            return
        qos, client = connection.default_channel.qos, connection.default_channel.client
        # One that was delivered since we listed it is with another worker.
        for tag in client.zrangebyscore(qos.unacked_index_key, 0, kombu_json.loads(task["message"])["listed_at"]):
            held = client.hget(qos.unacked_key, tag)
            if held and kombu_json.loads(held)[0]["headers"].get("id") == task["id"]:
                qos.restore_by_tag(tag)


def send_again(app: Any, node: str, tasks: list[dict[str, Any]], after_cut: bool) -> dict[str, list[str]]:
    fates: dict[str, list[str]] = {"sent": [], "lost": [], "not_known": []}
    survivors = {task["id"] for task in running(app, node)} if after_cut else set()
    for task in tasks:
        if task["redelivered"] and not after_cut:
            restore(app, task)
            continue
        state = app.AsyncResult(task["id"]).state if app.conf.result_backend else None
        # A cold shutdown also marks a task RETRY, but nothing then retries it.
        if task["id"] in survivors or state == "SUCCESS" or (after_cut and state == "RETRY"):
            continue
        # After a cut it may have handled the error, and only a result backend can say that it did not.
        if after_cut and state != "FAILURE":
            fates["not_known"].append(task["id"])
            continue
        if not task["send"]:
            fates["lost" if task["hung"] else "not_known"].append(task["id"])  # a healthy one may have just finished
            continue
        sent = kombu_json.loads(task["message"])
        exchange, key, priority = map(sent["delivery_info"].get, ("exchange", "routing_key", "priority"))
        route = {"exchange": exchange, "routing_key": key} if exchange else {"queue": key}
        app.send_task(task["name"], sent["args"], sent["kwargs"], task_id=task["id"], priority=priority, **route)
        fates["sent"].append(task["id"])
    return fates


# In place of Celery's own `worker` command, so that Celery itself reads the options before it, and loads the app.
@celery.command("worker", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.option("-n", "--hostname")
@click.pass_context
def worker(context: click.Context, hostname: str | None) -> None:
    app = context.obj.app
    node = host_format(default_nodename(hostname))
    answer = send_again(app, node, request["tasks"], request["after_cut"]) if "tasks" in request else running(app, node)
    print(request["prefix"] + json.dumps(answer), flush=True)


request = json.load(sys.stdin)
# The worker's other short options are dropped, or click would read the n in `-linfo` as -n.
split = request["arguments"].index("worker")
own = [word for word in request["arguments"][split:] if word[:1] != "-" or word[:2] in ("--", "-n")]
arguments = request["arguments"][:split] + own
celery(arguments, prog_name="celery", auto_envvar_prefix="CELERY")
