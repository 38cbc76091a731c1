"""The module that the first release's pickles name. It must stay importable."""

from puma_fast._sources.tally import Tally

__all__ = ["Tally"]
