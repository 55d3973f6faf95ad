"""Make the zip for Windows in dist/, or try the one that is there."""

import argparse
import os
import sys

from calibrant.version import VERSION
from tools import ROOT, call, program
from tools.bundle.contents import write_bundle

BUNDLE = ROOT / "dist" / f"Calibrant-{VERSION}-windows.zip"


def check(arguments):
    """Run the bundle's tests in a network of their own, which has only the loopback."""
    if not BUNDLE.exists():
        sys.exit(f"There is no {BUNDLE}. Make it first, without --check.")
    os.environ["CALIBRANT_BUNDLE"] = str(BUNDLE)
    unshare, ip = (program("to cut off the network", name) for name in ("unshare", "ip"))
    offline = [unshare, "--net", "--map-root-user", "sh", "-c", '"$0" link set lo up && "$@"', ip]
    call(*offline, sys.executable, "-m", "pytest", "tests/tools/test_bundle.py", *arguments)


parser = argparse.ArgumentParser("dev.py bundle", description=__doc__)
parser.add_argument(
    "--check", nargs=argparse.REMAINDER, help="Try it under Wine. What follows goes to pytest."
)
if (arguments := parser.parse_args().check) is not None:
    check(arguments)
else:
    write_bundle(BUNDLE)
    print(f"Wrote {BUNDLE}, {BUNDLE.stat().st_size / 1e6:.0f} MB.")
