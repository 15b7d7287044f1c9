"""Find groups of tags that mean the same, from their names and their use. Start at `groups.find_synonyms`."""
