"""The form of a call's id that every template takes. Mistral's accept only nine letters and digits."""

import string

ID_LENGTH = 9

_LETTER_FOR_BYTE = ((string.ascii_letters + string.digits) * 5)[:256].encode()


def as_letters(noise: bytes) -> str:
    """Write each byte as one letter or digit."""
    return noise.translate(_LETTER_FOR_BYTE).decode()


def is_well_formed(call_id: str) -> bool:
    return len(call_id) == ID_LENGTH and call_id.isascii() and call_id.isalnum()
