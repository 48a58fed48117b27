"""Send one page through Apprise. Run by `pagers.send`, with the URL and the page on standard input."""

import json
import sys

import apprise


def main() -> None:
    job = json.load(sys.stdin)
    page, sender = job["page"], apprise.Apprise()
    if not sender.add(job["target"]):
        sys.exit("Apprise does not understand this URL")
    sent = sender.notify(
        title=f"[{page['host']}] {page['title']}",
        body=page["body"],
        notify_type=apprise.NotifyType.INFO if page["topic"] == "test" else apprise.NotifyType.FAILURE,
        body_format=apprise.NotifyFormat.TEXT,
    )
    if not sent:
        sys.exit("the service could not be reached, or refused the page")


if __name__ == "__main__":
    main()
