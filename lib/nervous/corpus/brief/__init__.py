"""What an agent reads when it boots."""


def __getattr__(name: str) -> object:
    if name != "render":
        raise AttributeError(name)
    from nervous.corpus.brief.brief import render

    return render
