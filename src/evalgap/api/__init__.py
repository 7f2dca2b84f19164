"""`Workspace`, which Python programs, the command line and the viewer all call."""
