"""The parts of compare.py. Each takes turns between followby and a yardstick, and adds its rows to the verdict."""
