"""The data types and services that every other layer builds on.

Data flows from `Posts` through `Vocabulary` into a `Dataset`, and a method turns that into a `Ranking`.
`metrics`, `calibration` and `bootstrap` measure rankings. `runtime`, `cluster`, `checkpoints` and `cache`
run the work and save its results.
"""
