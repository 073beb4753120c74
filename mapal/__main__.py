"""`python -m mapal` is `mapalc`."""

import sys

from mapal.cli import main

sys.exit(main())
