"""Two logistic regressions, as `python -m benchmarks synonyms --fit` prints them.

The clues overlap, so no weight means much alone. Fit them again after changing any clue.
"""

CLUES = {
    "bias": 0.51,
    "agreement": 0.14,
    "best_agreement": -0.51,
    "dissent": 0.78,
    "worst_dissent": -0.71,
    "worst_gap": -0.32,
    "mean_gap": -0.26,
    "name_gap": -2.56,
    "name_agreement": 0.8,
    "overlap": -2.94,
    "lead_rate": 0.97,
    "lead_cover": 1.19,
    "same_users": 2.75,
    "same_items": -0.84,
    "balance": 1.9,
    "fewer": 0.7,
    "more": -0.17,
    "fewer_inverse": -0.19,
    "more_inverse": -1.5,
    "overlap_by_posts": 1.3,
    "gap_by_posts": -0.37,
    "agreement_a_post": -0.96,
    "any_shared": -3.36,
    "shared": -1.33,
    "freely_shared": -0.95,
    "users_a_post": 0.77,
    "items_a_post": -1.5,
    "rival_overlap": -2.44,
    "rival_margin": -1.08,
}
CONTEST = {"bias": 0.76, "alone": 1.07, "weaker_rival": -0.84, "stronger_rival": -0.55}
