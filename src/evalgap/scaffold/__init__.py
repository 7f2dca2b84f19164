"""The files that a workspace and an audit start with, and their upgrades."""
