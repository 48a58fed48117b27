"""Services that keep an incident open. Apprise makes the real requests, which are led to a receiver on loopback."""

import json
from urllib.parse import urlsplit
from uuid import UUID

import pytest
import requests

from nervous.common.home import Home
from nervous.reflex.paging import page, send_url
from nervous.reflex.paging.page import Page
from nervous.reflex.paging.sender import Job
from nervous.reflex.store import outbox
from nervous.reflex.store.database import Store

KEY = "a1b2c3d4" * 4
PAGERDUTY = f"pagerduty://{KEY}@{KEY}"


@pytest.fixture
def send(receiver, tmp_path, monkeypatch):
    """Log and send a page. Gives its id, and the requests that it made."""
    really_send = requests.Session.send

    def to_the_receiver(session, request, **options):
        request.url = urlsplit(request.url)._replace(scheme="http", netloc=receiver.address).geturl()
        return really_send(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", to_the_receiver)
    monkeypatch.setattr(send_url.apprise.NotifyBase, "throttle", lambda *_, **__: None)

    def send(url, topic, **fields):
        with Store.open(Home(tmp_path)) as store:
            page.log(store, Page(topic, "A title", "Some text.", "nervous status", **fields).as_json(), queue=True)
            body = outbox.waiting_for(store, "")[-1][1]
        receiver.taken.clear()
        send_url.send(Job(url, str(tmp_path), body))
        return body["id"], list(receiver.taken)

    return send


def events(sent):
    return [(each.json["event_action"], each.json["dedup_key"].removeprefix("nervous-")) for each in sent[1]]


def test_a_recovery_resolves_that_daemon_s_pages_and_opens_nothing(send):
    pages = [send(PAGERDUTY, topic, daemon="a") for topic in ("dead", "restart_failed", "work_lost")]
    other = send(PAGERDUTY, "restart_failed", daemon="b")
    assert [events(each) for each in (*pages, other)] == [[("trigger", each[0])] for each in (*pages, other)]
    well = {"daemon": "a", "resolves": "restart_failed"}
    assert events(send(PAGERDUTY, "resolved", **well)) == [("resolve", each[0]) for each in pages[:2]]
    assert events(send(PAGERDUTY, "resolved", **well)) == []


def test_a_page_about_several_is_resolved_once_all_of_them_are_well(send):
    first, _ = send(PAGERDUTY, "failing", daemons=("a", "b", "c"))
    assert events(send(PAGERDUTY, "resolved", daemon="b", resolves="failing")) == []
    assert events(send(PAGERDUTY, "resolved", daemons=("a", "c"), resolves="failing")) == [("resolve", first)]


def test_a_report_leaves_no_incident_open(send):
    sent = send(PAGERDUTY, "report")
    assert events(sent) == [("trigger", sent[0]), ("resolve", sent[0])]


def test_a_key_in_the_url_is_kept(send):
    assert events(send(f"{PAGERDUTY}?dedup=mine", "deaf")) == [("trigger", "mine")]
    assert events(send(f"{PAGERDUTY}?dedup=mine", "resolved", resolves="deaf")) == [("resolve", "mine")]


@pytest.mark.parametrize(
    "url",
    [
        *(f"{scheme}://{KEY}" for scheme in ("firehydrant", "ilert", "signl4", "squadcast")),
        *(f"goalert://localhost/{UUID(KEY)}", f"incidentio://{KEY}/{KEY}", f"opsimate://{KEY}@localhost"),
        *(f"splunk://team@{KEY}", "pagertree://int_a1b2c3d4"),
    ],
)
def test_other_services_are_told_to_end_the_same_incident(send, url):
    first, (opened,) = send(url, "deaf", daemon="a")
    _, (closed,) = send(url, "resolved", daemon="a", resolves="deaf")
    assert first in opened.body and first in closed.body
    ending = ("resolve", "close", "recovery")
    assert [any(word in each.body.lower() for word in ending) for each in (opened, closed)] == [False, True]


@pytest.mark.parametrize("scheme", ["opsgenie", "jira"])
def test_an_alert_is_closed_by_the_id_that_its_service_gave_and_a_test_page_is_really_sent(send, receiver, scheme):
    receiver.answer = json.dumps({"requestId": "given-id"}).encode()
    assert len(send(f"{scheme}://{KEY}", "test")[1]) == 1
    send(f"{scheme}://{KEY}", "deaf", daemon="a")
    _, (closed,) = send(f"{scheme}://{KEY}", "resolved", daemon="a", resolves="deaf")
    assert "/given-id/close" in closed.path
