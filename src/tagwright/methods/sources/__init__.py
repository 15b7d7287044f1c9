"""The methods from which `auto` takes its candidates. Each also works alone."""
