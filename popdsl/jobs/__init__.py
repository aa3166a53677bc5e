"""Fits that write a file: they outlive a kill, and run here or on a cluster."""
