"""Moved."""

from nervous.corpus.seal.repair import *  # noqa: F403
