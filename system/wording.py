"""Pieces of the sentences that users read. Needs only the standard library."""


def counted(number: int, noun: str, ending: str = "s") -> str:
    """Such as "1 frame" or "1,200 frames"."""
    return f"{number:,} {noun}{'' if number == 1 else ending}"
