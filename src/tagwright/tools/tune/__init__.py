"""The search for a method's best settings."""
