"""The stand-in model of tests/agents, keeping every request that it gets: python -m tests.corpus.recorder PORT LOG"""

import json
import sys
from http.server import ThreadingHTTPServer
from pathlib import Path

from tests.agents import model

if __name__ == "__main__":
    requests = Path(sys.argv[2])

    def record(request):
        with requests.open("a") as log:
            print(json.dumps(request), file=log)
        return "ok"

    model.act_of, model.LOG = record, requests.with_suffix(".acts")
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), model.Handler)
    requests.touch()
    server.serve_forever()
