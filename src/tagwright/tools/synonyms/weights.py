"""Two logistic regressions, as `python -m benchmarks synonyms --fit` prints them.

The clues overlap, so no weight means much alone. Fit them again after changing any clue.
"""

CLUES = {
    "bias": -0.95,
    "agreement": 1.63,
    "best_agreement": 0.23,
    "dissent": -0.77,
    "worst_dissent": -0.3,
    "worst_gap": -1.25,
    "mean_gap": 1.73,
    "name_gap": -2.6,
    "name_agreement": 0.59,
    "overlap": -0.36,
    "lead_rate": 1.32,
    "lead_cover": 1.29,
    "same_users": 3.25,
    "same_items": -0.63,
    "balance": 0.55,
    "fewer": 1.37,
    "more": -0.21,
    "fewer_inverse": -0.55,
    "more_inverse": -2.91,
    "overlap_by_posts": 0.93,
    "gap_by_posts": -0.96,
    "agreement_a_post": -0.23,
    "any_shared": -3.18,
    "shared": -2.4,
    "freely_shared": -1.12,
    "users_a_post": 0.95,
    "items_a_post": -0.29,
    "rival_overlap": -3.15,
    "rival_margin": -2.44,
}
CONTEST = {"bias": 0.48, "alone": 1.03, "weaker_rival": -0.25, "stronger_rival": -0.42}
