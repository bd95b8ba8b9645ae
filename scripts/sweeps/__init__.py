"""The parts of scripts/sweep.py: its problems, and the oracle that solves them."""
