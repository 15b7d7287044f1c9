"""`python -m benchmarks.workers MODULE FUNCTION ARGUMENTS RESULT`.

The result goes to a file, because the peers write their logs to standard output.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

module, function, arguments, result = sys.argv[1:]
task = getattr(import_module(f"benchmarks.workers.{module}"), function)
Path(result).write_text(json.dumps(task(**json.loads(arguments))))
