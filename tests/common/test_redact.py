import time

import pytest

from nervous.common import redact_values
from nervous.common.redact import REDACTED, _scrubbed, redact, redact_keys, redact_prose, scrub
from nervous.reflex.core.policy import State
from nervous.reflex.core.reading import Failure, Reading, Sensor
from nervous.reflex.store.incidents import Incident


@pytest.fixture(autouse=True)
def forget_afterwards(monkeypatch):
    """A process keeps what it learns, and these tests teach it ordinary words."""
    for name, empty in (("_values", ()), ("_learned", set()), ("_public", set()), ("_sources", {})):
        monkeypatch.setattr(redact_values, name, empty)
    _scrubbed.cache_clear()
    yield
    _scrubbed.cache_clear()


@pytest.fixture(autouse=True)
def nothing_learned(monkeypatch):
    for name, empty in {"_values": (), "_public": set(), "_learned": set(), "_sources": {}}.items():
        monkeypatch.setattr(redact_values, name, empty)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("Connect with password={} next time.", "swordfish"),
        ("Password: {}", "swordfish"),
        ("The password for the staging db is {}.", "Tr0ub4dor&3"),
        ("Log in with password {} first.", "hunter2"),
        ("The passphrase is '{}'.", "open sesame"),
        ("Run `PGPASSWORD={} psql`.", "letmein"),
        ("mysql --password {} -h db", "s3cretpw"),
        ('{{"api_key": "{}"}}', "abc123def456"),
        ("Use postgres://app:{}@db/prod.", "letmein"),
        ("Send Authorization: Bearer {}", "abc123def456ghi"),
        ("It leaked {} in a log.", "sk-ant-api03-" + "aB3" * 10),
        ("It leaked {} in a log.", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("token={}", "0123456789abcdef0123456789abcdef01234567"),
        ("-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----", "b3BlbnNzaC"),
        ("mysql -u root -p{} prod hangs.", "letmein"),
        ("Run `mysqldump -h db.example.org -p'{}'` first.", "open sesame"),
        ("redis-cli -h cache -a {} monitor never ends.", "letmein"),
        ("sshpass -p {} ssh build", "letmein"),
        ("sshpass -p{} ssh build", "letmein"),
        ("docker login -u ci -p {} registry", "letmein"),
        ("sqlcmd -S db -U sa -P {}", "letmein"),
        ("echo {} | sudo -S reboot", "letmein"),
        ("curl -s -u admin:{} localhost", "letmein"),
        ("GET /v1/models?key={}&alt=sse failed", "abcdefgh"),
        ("SLACK_BOT_TOKEN={} ./run.sh", "madeupvalue"),
        ("cannot reach redis://default:{}…", "cut-sho"),
        ("the id msg_{}", "sk-ant-api03-madeup-made"),
    ],
)
def test_secrets_are_redacted(template, secret):
    redacted = redact_prose(template.format(secret))
    assert secret not in redacted and secret not in redact(template.format(secret))
    assert redact_prose(redacted) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "Use basic authentication only over TLS. Primary key: id. Tests pass: all.",
        "The password is rotated monthly. Password: never log it.",
        "Run `nervous corpus seal --key SSH_KEY` with password=$DB_PASSWORD or token=<your token>.",
        "Fixed in 4fe7505c1881ab1303185d9d1feb24fe7505c188, see https://example.org/commit/" + "a1" * 20,
        "Set max_tokens=4096, call hf_hub_download, and read password = os.environ['PW'].",
        "The token is base64-encoded, and claude-sonnet-4-5-20250929 reads /srv/app2/config/settings.yaml.",
        "TestHttp2ConnectionPoolExhaustionHandler is slow.",
        "Set the token budget=64000, or token_budget: 2M/1h, or a token limit of 128,000.",
        "mysql -p prompts, and mysql -P3306 names a port. Then mkdir -pv out; redis-cli -a $REDIS_PASSWORD ping.",
        "docker run mysql -p3306:3306, or sshpass -f pw.txt ssh -p 2222 build.",
        "auth: a turn ended in an API error. Run `nervous set bot KEY=VALUE`, with sort(key=len).",
        "Use sk-learn-pipeline-steps, npm_config_registry and postgres://app:$PASSWORD@db or http://db:5432/x.",
    ],
)
def test_ordinary_prose_is_left_alone(text):
    assert redact_prose(text) == text


def test_only_what_is_certainly_a_key_is_taken_from_a_memory():
    key = "ghp_" + "aB3" * 12
    assert redact_keys(f"Her key is {key}.") == f"Her key is {REDACTED}."
    kept = "The wifi password is hunter2, and the order number is " + "a1" * 16
    assert redact_keys(kept) == kept


def test_a_learned_value_goes_however_it_is_printed_and_settings_stay():
    secrets = {"DB_PASS": 'pa"ss/word', "UPSTREAM": "zq81xk77", "DATABASE_URL": "postgres://app:swordfish@db.example/x"}
    settings = {"MODEL": "claude-sonnet-4-5", "LANG": "en_US.UTF-8", "STAGE": "production", "KEY": "/etc/ssl/a1.pem"}
    settings["BASE_URL"] = "http://litellm-proxy-service:4000/deployments/gpt-4o-mini"
    redact_values.keep_public(["postgres-bot"])
    redact_values.learn_environment(secrets | settings | {"PGPASSWORD": "postgres"})
    for printed in ('pa"ss/word', r"pa\"ss/word", "pa%22ss%2Fword", "zq81xk77", "swordfish"):
        assert redact_prose(f"saw {printed} here") == f"saw {REDACTED} here"
    assert redact_prose("saw swordfi… here") == f"saw {REDACTED}… here"
    kept = " ".join([*settings.values(), "postgres-bot", "db.example"])
    assert redact_prose(kept) == kept


def test_scrub_reaches_nested_text_and_leaves_our_own_words():
    redact_values.learn(["restarted", "process"])
    reading = Reading(failures=(Failure(Sensor.PROCESS, "it restarted"),))
    assert scrub(reading) == Reading(failures=(Failure(Sensor.PROCESS, f"it {REDACTED}"),))
    assert scrub({"outcome": "restarted", "tail": ["restarted"]}) == {"outcome": "restarted", "tail": [REDACTED]}
    assert scrub(["/a/restarted", "it restarted"], only_sentences=True) == ["/a/restarted", f"it {REDACTED}"]
    exact = {"queues": [["a restarted job", 1]], "path": "/my files/restarted"}
    assert scrub(exact, only_sentences=True) == exact
    row = Incident(1, "bot", State.DEAD, 0, "it restarted", False, outcome="restarted")
    assert scrub(row) == row._replace(evidence=f"it {REDACTED}")
    assert scrub(clean := Reading(note="gone")) is clean


@pytest.mark.parametrize("unit", ["mysql ", "password ", "://a:", "sk-", "echo ", "?key", "a", "-", "bearer "])
def test_the_time_taken_grows_no_faster_than_the_text(unit):
    def cost_s(times):
        began = time.process_time()
        redact(unit * times)
        return time.process_time() - began

    assert cost_s(4000) < 24 * cost_s(500) + 0.02
