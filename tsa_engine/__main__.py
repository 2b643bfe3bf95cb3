"""`python -m tsa_engine`, which is the `tsa` command."""

import sys

from tsa_engine.cli import main

if __name__ == "__main__":
    sys.exit(main())
