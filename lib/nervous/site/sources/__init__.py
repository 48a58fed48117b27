"""What a build reads from a home."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """What a build leaves out unless it is asked for."""

    transcripts: bool = False
    pod: bool = False
