import sys

from treeward.cli.main import main

sys.exit(main())
