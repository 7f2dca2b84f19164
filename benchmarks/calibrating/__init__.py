"""The parts of calibration.py: worlds, the methods that are compared, and the tables."""
