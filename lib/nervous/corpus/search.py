"""Moved."""

from nervous.corpus.learning.search import *  # noqa: F403
