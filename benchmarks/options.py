"""What the command line tells every suite."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    repeats: int
    peers: bool
