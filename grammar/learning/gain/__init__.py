"""The gain learner. Start at `learner.py`."""
