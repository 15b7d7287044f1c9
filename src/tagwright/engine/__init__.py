"""The steps behind each call of a `Tagger`: train, predict, explain, evaluate, and acting on feedback."""
