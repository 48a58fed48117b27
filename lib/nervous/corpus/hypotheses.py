"""Moved."""

from nervous.corpus.ledgers.hypotheses import *  # noqa: F403
