"""From arrays, a tally, Dask or files to a sample. Nothing above this knows which it was."""
