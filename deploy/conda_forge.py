"""`conda_forge.py FOLDER PACKAGE` installs a conda-forge package on a machine without conda."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(folder, package):
    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
