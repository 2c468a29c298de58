import sys

from relkit.cli.main import main

sys.exit(main())
