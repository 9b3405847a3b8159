"""Print a benchmark's table. Under `make bench`, put it into the performance page as well."""

import os
import re
from pathlib import Path

from broker.support.console import print_table


def publish(name, header, rows):
    print_table(header, rows)
    print(flush=True)
    if page := os.environ.get("BENCH_PAGE"):
        lines = "".join(
            f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)
        )
        block = rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
        text, found = re.subn(
            block, lambda _: lines + "\n", Path(page).read_text(), count=1, flags=re.S
        )
        assert found == 1, f"{page} has no place for {name}"
        Path(page).write_text(text)
