"""`python -m poikeras.fit`, the same as `poikeras fit`."""

import sys

from poikeras.cli import main

if __name__ == "__main__":
    main(["fit", *sys.argv[1:]])
