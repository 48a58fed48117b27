"""Moved."""

from nervous.corpus.ledgers.lessons import *  # noqa: F403
