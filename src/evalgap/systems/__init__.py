"""The models under audit: one module a provider, and the runner that calls them."""
