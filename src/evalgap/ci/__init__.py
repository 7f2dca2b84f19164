"""What a commit or a pull request is checked for, and shown."""
