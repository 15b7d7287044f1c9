import json

from tagwright.tools.review.queues import list_queue
from tagwright.tools.review.session import Verdict
from tests.reviews import list_choices, open_review


def test_a_doubtful_tag_is_queued_until_it_is_decided(examples, tmp_path, cooking_model):
    posts = [json.loads(line) for line in (examples / "cooking.jsonl").read_text().splitlines()]
    posts[5]["tags"].append("coffee")
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, posts)))
    review = open_review(tmp_path / "posts.jsonl", cooking_model)
    assert (list_queue(review, "untagged"), len(list_queue(review, "all")), review.findings) == ([], 80, None)
    assert 5 in list_queue(review, "doubtful")[:10]
    doubtful = [tag for tag, choice in list_choices(review, 5).items() if choice["kind"] == "doubtful"]
    assert "coffee" in doubtful
    review.decide([Verdict(5, tag, tag != "coffee") for tag in doubtful])
    assert 5 not in list_queue(review, "doubtful")
    row = list_queue(review, "missing")[0]
    assert "missing" in [choice["kind"] for choice in list_choices(review, row).values()]
