"""Moved."""

from nervous.corpus.ledgers.predictions import *  # noqa: F403
