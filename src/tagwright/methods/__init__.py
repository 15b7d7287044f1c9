"""The algorithms, each behind the protocol in `protocol.py`."""
