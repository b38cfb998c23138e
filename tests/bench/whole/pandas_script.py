"""The whole job that reads tables with pandas. usage: pandas_script.py FOLDER"""

import zlib

import pandas as pd
import tables  # noqa: F401 (pandas would import it within the job)

from timing import report

report(lambda folder: sum(zlib.crc32(pd.read_hdf(path).to_numpy()[::16].tobytes())
                          for path in sorted(folder.iterdir())))
