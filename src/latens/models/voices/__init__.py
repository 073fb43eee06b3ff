"""What tells one voice from another, beside a model of all voices."""
