from tagwright.tools.audit.detection import explain_doubtful, explain_missing


def test_a_reason_puts_the_evidence_in_words():
    evidence = {"neighbours: votes": 1, "name-match: aligned": 0, "name-match: recall": 0.9}
    assert explain_doubtful(evidence, 50) == (
        "Only 1 of the most similar posts has it; the post does not mention it, though most that have it do."
    )
    evidence = {"neighbours: votes": 9, "name-match: title aligned": 1, "other tags: most": 0.1}
    assert explain_missing(evidence) == "The title mentions it; 9 of the most similar posts have it."


def test_an_unused_source_gives_no_reason():
    assert explain_doubtful({}, 50) == "Taken together, the evidence for it is weak."
    assert "other tags" not in explain_doubtful({"other tags: count": 0, "other tags: most": 0}, 50)
