"""The default method, retrieve-and-rank. Start reading at `auto.py`."""
