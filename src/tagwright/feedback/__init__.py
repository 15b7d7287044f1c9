"""What the feedback log does to a model: it adds and edits tags, and its rows vote on the scores.

log -> LogReader -> Snapshot (EditedVocabulary, Window of recent rows) -> Overlay on any method -> Ranking
"""
