"""`python -m puma_fast`."""

import sys

from puma_fast._app.cli import main

if __name__ == "__main__":
    sys.exit(main())
