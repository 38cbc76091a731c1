"""Prepare once, reduce under weights: cells, the sampler and the three reducers."""
