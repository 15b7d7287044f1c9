"""The HTTP service and its page: it parses, calls and formats."""
