"""ATIF trajectories: `reader` groups files into attempts, `trials` reads Harbor's results, `steps` parses steps."""
