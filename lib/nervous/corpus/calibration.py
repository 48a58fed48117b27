"""Moved."""

from nervous.corpus.ledgers.calibration import *  # noqa: F403
