"""Only here so that the first release's pickles open."""
