"""Decide which tests a change reaches. Nothing here starts a process or opens a file.

Theory of operation
-------------------
This is a build system with early cut-off. The invariant is:

    A test stays settled only while every cell that it can have read has the value that it had
    when the test passed.

A change is met in three steps, each of which brings `decide` new evidence of which cells differ.

1. `Edits`. The source and the inputs tell which functions, files and variables differ. Their
   readers are due. If an import or a hook is among the readers, it is *disturbed*: it may have
   made other values, and only running it can tell.
2. `Comparison`. pytest imports everything, and the values are compared with the baseline. The
   readers of those that differ are due. An equal value reaches nothing, however it came about.
3. `Leftovers`. The due tests have run, and what each left behind is compared with the record.
   Later readers of a difference are due, and this step repeats.

Reads are over-approximated (`readers`), writes are observed (`observe.lasting`), and what cannot be
observed widens (`comparison`). A name in the project's code never narrows anything by its spelling.
"""

from pinfold.gate.select.decision import decide
from pinfold.gate.select.evidence import (
    Comparison,
    Decision,
    Edits,
    Leftovers,
    Record,
    TookTooLong,
)

__all__ = ["Comparison", "Decision", "Edits", "Leftovers", "Record", "TookTooLong", "decide"]
