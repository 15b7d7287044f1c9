"""Tag suggestion that learns in minutes on a CPU and answers in milliseconds."""
