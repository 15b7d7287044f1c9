from tagwright.tools.audit.reasons import why_doubtful, why_missing


def test_a_reason_says_what_the_facts_do():
    facts = {"neighbours: votes": 1, "name-match: aligned": 0, "name-match: recall": 0.9}
    assert why_doubtful(facts, 50) == (
        "Only 1 of the most similar posts has it; the post does not mention it, though most that have it do."
    )
    facts = {"neighbours: votes": 9, "name-match: title aligned": 1, "other tags: most": 0.1}
    assert why_missing(facts) == "The title mentions it; 9 of the most similar posts have it."


def test_a_source_that_had_no_part_is_not_quoted():
    assert why_doubtful({}, 50) == "Taken together, the evidence for it is weak."
    assert "other tags" not in why_doubtful({"other tags: count": 0, "other tags: most": 0}, 50)
