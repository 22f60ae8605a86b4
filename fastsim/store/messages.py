"""The first traceback and the first warning of each of the user's estimators.

Each is one row of bytes: its replication's number, most significant byte first, then UTF-8 text.
So the least of two rows is the earlier message, and an unwritten row is greater than any.
"""

from typing import NamedTuple

import numpy as np

from fastsim.store.layout import BLANK, MESSAGE_BYTES

KINDS = ("failure", "warning")
NO_MESSAGE = BLANK * MESSAGE_BYTES


class Message(NamedTuple):
    """What went wrong, and in which replication."""

    replication: int
    text: str

    def encode(self) -> bytes:
        """A long text keeps both its ends, as a traceback's cause comes last."""
        text, room = self.text.encode(errors="replace"), MESSAGE_BYTES - 8
        if len(text) > room:
            text = text[: room // 2] + b"\n...\n" + text[-(room // 2 - 5) :]
        return self.replication.to_bytes(8) + text.ljust(room, b"\0")

    @classmethod
    def decode(cls, row: bytes) -> Message | None:
        """The inverse of `encode`, or None for an unwritten row."""
        text = row[8:].rstrip(b"\0").decode(errors="ignore")
        return None if row == NO_MESSAGE else cls(int.from_bytes(row[:8]), text)


def blank_messages(procedures: int) -> np.ndarray:
    """Unwritten rows for so many estimators, each with one of every kind."""
    return np.full((len(KINDS) * procedures, MESSAGE_BYTES), BLANK[0], np.uint8)


def earliest(*tables: np.ndarray) -> np.ndarray:
    """The earliest message in each row of these tables."""
    return np.array([min(rows, key=bytes) for rows in zip(*tables, strict=True)])
