"""Prepare once, reduce under weights: cells, facts, the sampler and the reducers."""
