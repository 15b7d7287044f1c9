from tests.methods.corpus import best_tags, fit, posts_of, tagged

DAY = 86_400.0


def test_history_prefers_the_recent_to_the_frequent_and_knows_the_item():
    old = [tagged("rock", user="u1", time=day * DAY) for day in range(3)]
    model = fit(
        "history", posts_of(*old, tagged("jazz", user="u1", time=900 * DAY), tagged("pop", item="i1"))
    )
    assert best_tags(model, {"user": "u1", "time": 901 * DAY}) == ["jazz", "rock"]
    assert best_tags(model, {"user": "new", "item": "i1"}) == ["pop"]
