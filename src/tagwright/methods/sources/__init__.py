"""The methods that `auto` takes its candidates from."""
