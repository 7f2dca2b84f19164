"""The graders against people's labels."""
