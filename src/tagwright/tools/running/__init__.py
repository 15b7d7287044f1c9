"""What `compare` and `tune` share: held-out posts, and training in a process that can be stopped."""
