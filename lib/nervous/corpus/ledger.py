"""Moved."""

from nervous.corpus.ledgers.ledger import *  # noqa: F403
