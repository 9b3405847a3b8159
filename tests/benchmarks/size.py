"""With BENCH_TINY=1, a benchmark only shows that it runs. Its figures then mean nothing."""

import os


def sized(full, tiny):
    return tiny if os.environ.get("BENCH_TINY") else full
