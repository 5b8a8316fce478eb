import sys

from bayesnet.cli import main

sys.exit(main())
