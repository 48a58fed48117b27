"""Moved."""

from nervous.corpus.ledgers.beliefs import *  # noqa: F403
