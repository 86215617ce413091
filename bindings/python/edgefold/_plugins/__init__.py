"""One small module for each framework."""
