"""Moved."""

from nervous.corpus.ledgers.decisions import *  # noqa: F403
