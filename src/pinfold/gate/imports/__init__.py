"""Who imports whom, and the policy that selects tests by that alone."""

from pinfold.gate.imports.index import Import, ImportIndex
from pinfold.gate.imports.layout import SuiteLayout
from pinfold.gate.imports.policy import ImportSelection, select_by_imports

__all__ = ["Import", "ImportIndex", "ImportSelection", "SuiteLayout", "select_by_imports"]
