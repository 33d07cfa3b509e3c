"""Run a command, and then print its peak memory in MiB. A child inherits its parent's peak, so the parent is small."""

import os
import sys

if __name__ == "__main__":
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(usage.ru_maxrss / 1024)
    sys.exit(os.waitstatus_to_exitcode(status))
