"""Train and measure several methods on the same splits. Start at `comparison.compare_methods`."""
