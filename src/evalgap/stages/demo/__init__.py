"""An offline simulation: causes are planted in a stand-in model, and an audit looks for them."""
