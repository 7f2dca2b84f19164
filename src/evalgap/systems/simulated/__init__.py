"""The `simulated` provider, whose causes can be planted."""
