"""The HTTP service. It parses a request, calls a `Tagger` and formats the reply.

`supervisor` starts the workers, `app` builds the application that each one runs, and `routes` answers.
"""
