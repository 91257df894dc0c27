"""`python -m mmmot_ros` is the `mmmot` command."""

import sys

from mmmot_ros.cli.main import main

sys.exit(main())
