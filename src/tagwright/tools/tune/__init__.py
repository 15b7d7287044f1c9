"""Search for a method's best settings with Optuna. Start at `search.tune_method`."""
