"""The seal: what the operator vouched for, its signature, and repair when the corpus no longer matches it."""


def __getattr__(name: str) -> object:
    if name != "make":
        raise AttributeError(name)
    from nervous.corpus.seal.seal import make

    return make
