"""Moved."""

from nervous.corpus.learning.recording import *  # noqa: F403
