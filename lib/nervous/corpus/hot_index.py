"""Moved."""

from nervous.corpus.brief.hot_index import *  # noqa: F403
