"""Where the CUDA toolkit lies, by nvcc's own account: the nvcc on PATH may be a wrapper somewhere else."""

import re
import subprocess
from pathlib import Path


def include_folder():
    plan = subprocess.run(["nvcc", "--dryrun", "-cubin", "none.cu"], check=True, capture_output=True, text=True).stderr
    return Path(re.search(r'INCLUDES="-I([^"]+)"', plan)[1]).resolve()
