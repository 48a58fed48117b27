"""Moved."""

from nervous.corpus.ledgers.inputs import *  # noqa: F403
