"""Making a workspace, an audit and their pipelines."""
