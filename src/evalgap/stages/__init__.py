"""One short function a stage: read inputs, call the packages below, write outputs."""
