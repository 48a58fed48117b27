"""What the signals take from a transcript."""

import json
import os

import pytest

from nervous.reflex.core.reading import Result, Work
from nervous.reflex.sensors.work.transcripts import processes
from nervous.reflex.sensors.work.transcripts.results import failure
from nervous.reflex.sensors.work.transcripts.sensor import TranscriptSensor
from tests.reflex.sensors.transcripts.records import api_error, append, assistant, pi, system, use, user

T0 = 1_800_000_000.25


class Scribe:
    """Writes records, and reads them with a new sensor each time, as under `tick`."""

    def __init__(self, folder, job=False):
        self.folder, self.job, self.saved, self.now = folder, job, None, T0
        self.add()

    def add(self, *records, name="a"):
        self.now += 5
        if records:
            os.utime(append(self.folder / f"{name}.jsonl", *records, at=self.now), (self.now, self.now))
        sensor = TranscriptSensor(f"{self.folder}/*.jsonl", self.saved, resident=False)
        self.reading = None if self.job else sensor.read([os.getpid()], T0, False, self.now)
        results = sensor.take_results(job=self.job, now=self.now + 1)
        self.saved = json.loads(json.dumps(sensor.save()))
        return results


def asks_for(name, number, **more):
    return {"role": "assistant", "tool_calls": [{"id": str(number), "function": {"name": name}}], **more}


@pytest.mark.parametrize(
    ("said", "status", "error"),
    [
        (
            'API Error: 401 {"type":"error","error":{"type":"authentication_error","message":"expired"},"id":"r1"}',
            401,
            "authentication_error: expired",
        ),
        (
            "unexpected status 429 Too Many Requests: quota, url: http://a/b, request id: 7",
            429,
            "Too Many Requests: quota",
        ),
        ("Credit balance is too low", None, "Credit balance is too low"),
        ("prompt is too long: 412 tokens over", None, "prompt is too long: 412 tokens over"),
    ],
)
def test_an_error_reads_alike_from_one_call_to_the_next(said, status, error):
    assert failure(Work.TURN, said) == Result(Work.TURN, error, status=status)


def test_retries_and_their_end(tmp_path):
    retry = system("api_error", retryInMs=500, error={"status": 529, "type": "overloaded_error"})
    scribe = Scribe(tmp_path)
    assert scribe.add(user(), retry, retry) == (Result(Work.CALL, "overloaded_error", 2, status=529),)
    assert scribe.add(assistant()) == (Result(Work.CALL), Result(Work.TURN)) and scribe.add() == ()
    failed = {"role": "assistant", "error": {"type": "invalid_api_key"}, "status": 401}
    assert scribe.add({"role": "user"}, failed, name="b") == (Result(Work.TURN, "invalid_api_key", status=401),)


def test_a_message_in_several_records_has_its_tokens_counted_once(tmp_path):
    def block(record, output_tokens):
        usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": output_tokens}
        return record | {"message": record["message"] | {"id": "m1", "usage": usage}}

    scribe = Scribe(tmp_path)
    results = scribe.add(user(), block(assistant(stop=None), 1)) + scribe.add(block(use(), 20))
    assert sum(each.tokens for each in results) == scribe.reading.open_turn.tokens == 120
    assert scribe.reading.tool.name == "Bash"
    first = scribe.reading.open_turn
    scribe.add(assistant(), user())
    assert scribe.reading.open_turn.id != first.id and scribe.reading.open_turn.tokens is None


def test_codex_repeats_its_count_of_tokens(tmp_path):
    def event(kind, **more):
        return {"type": "event_msg", "payload": {"type": kind, **more}}

    def counted(total):
        return event(
            "token_count", info={"total_token_usage": {"total_tokens": total}, "last_token_usage": {"total_tokens": 50}}
        )

    scribe = Scribe(tmp_path)
    scribe.add(event("task_started"), counted(50), counted(50), counted(100))
    assert scribe.reading.open_turn.tokens == 100
    assert scribe.add(event("task_complete")) == (Result(Work.TURN),) and scribe.reading.open_turn is None


def test_a_home_made_agents_tool_is_awaited_only_if_it_has_had_a_result(tmp_path):
    scribe = Scribe(tmp_path)
    scribe.add({"role": "user"}, asks_for("search", 1), {"role": "tool", "tool_call_id": "1"}, asks_for("finish", 2))
    assert scribe.reading.tool is None
    scribe.add({"role": "user"}, asks_for("search", 3))
    assert scribe.reading.tool.name == "search"


def test_a_jobs_runs_are_read_once_though_none_is_seen_running(tmp_path):
    unattended = user() | {"entrypoint": "sdk-cli"}
    os.utime(append(tmp_path / "old.jsonl", unattended, api_error(), at=T0 - 99), (T0 - 99, T0 - 99))
    scribe = Scribe(tmp_path, job=True)
    for name in "abc":
        assert scribe.add(unattended, api_error(), name=name) == (Result(Work.TURN, "login expired", status=401),)
        assert scribe.add() == ()
    assert scribe.add(user() | {"entrypoint": "cli"}, assistant(), name="a-persons") == ()
    assert scribe.add(unattended, assistant(), name="old") == (Result(Work.CALL), Result(Work.TURN))


def test_pi_is_not_killed_after_a_tools_result_where_its_sockets_cannot_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "may_run_pi", lambda _: True)
    monkeypatch.setattr("nervous.reflex.sensors.work.transcripts.standing.foreign_namespace", lambda _: True)
    scribe = Scribe(tmp_path)
    scribe.add(pi("user"))
    assert not scribe.reading.may_be_prompt
    scribe.add(pi("toolResult"))
    assert (scribe.reading.turn, scribe.reading.may_be_prompt) == ("awaiting_model", True)
