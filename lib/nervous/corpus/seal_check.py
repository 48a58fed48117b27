"""Moved."""

from nervous.corpus.seal.seal_check import *  # noqa: F403
