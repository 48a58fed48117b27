"""A test's side of the stand-in provider, which it reaches through files in the provider's folder."""

import json

from tests.agents.standins.provider import release_file


def json_lines(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


class Control:
    """A call is named by its `Message`, or by its prompt or step."""

    def __init__(self, folder):
        self.folder = folder

    def calls(self, named=None, event="began"):
        """The provider's records of the calls that `began`, `finished`, `failed` or were `dropped`."""
        records, name = json_lines(self.folder / "calls.jsonl"), getattr(named, "id", named)
        return [call for call in records if call["event"] == event and name in (None, call["id"])]

    def release(self, named):
        """Let its call finish, whether that is slow, thinking or hung."""
        release_file(self.folder, getattr(named, "id", named)).touch()

    def refuse(self, status):
        """Answer every call with this status, or with None, go back to answering."""
        self._write("refuse", str(status or ""))

    def script(self, *steps):
        self._write("script", "".join(f"{step}\n" for step in steps))

    def has_played(self):
        return not (self.folder / "script").read_text()

    def define(self, **steps):
        self._write("steps.json", json.dumps(steps))

    def keep_requests(self):
        """Returns a file that from now on gets each request's body, one a line."""
        self._write("requests.jsonl", "")
        return self.folder / "requests.jsonl"

    def tool_runs(self, message):
        return len(list(self.folder.glob(f"ran-{message.id}.*")))

    def _write(self, name, text):
        (self.folder / ".draft").write_text(text)
        (self.folder / ".draft").replace(self.folder / name)
