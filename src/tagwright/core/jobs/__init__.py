"""Work cut into pure jobs, and what runs them."""
