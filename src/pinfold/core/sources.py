"""Read Python source as Python does: in the encoding that it declares."""

import io
import tokenize


def source_encoding(content: bytes) -> str:
    """From a BOM or a `coding` comment. UTF-8 if neither says, or if what they say is unusable."""
    try:
        return tokenize.detect_encoding(io.BytesIO(content).readline)[0]
    except SyntaxError:
        return "utf-8"
