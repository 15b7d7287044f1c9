"""The data types and services that every other layer builds on."""
