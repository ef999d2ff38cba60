"""Living features: Gherkin scenarios as pytest tests, held to a glossary. See docs/features.md."""

from pinfold.features.steps import DocString, Table, given, parameter_type, step, then, when

__all__ = ["DocString", "Table", "given", "parameter_type", "step", "then", "when"]
