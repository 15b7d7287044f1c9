"""What runs in the measured processes. Each module imports only what its library needs."""
