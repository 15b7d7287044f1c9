"""Limits far above real use, past which a file is refused before it fills the memory."""

MAX_RECORD = 20_000_000
"""Characters in a line, a row or a JSON object."""
MAX_DEPTH = 100
"""Lists and objects inside each other."""
MAX_CELLS = 100_000_000
"""In the rectangle that a worksheet fills."""
MAX_UNPACKED = 256_000_000
"""Bytes that any compressed file may unpack to. A larger one is held to `MAX_RATIO`."""
MAX_RATIO = 200

TOO_LONG = f"is longer than {MAX_RECORD:,} characters"
TOO_PACKED = (
    f"unpacks to more than {MAX_UNPACKED // 10**6} MB and {MAX_RATIO} times its size; "
    "if that is right, give it as uncompressed CSV or JSONL"
)


def too_packed(packed: int, unpacked: int) -> bool:
    return unpacked > max(MAX_UNPACKED, MAX_RATIO * packed)
