"""`pinfold features check`: read the files, and gather every finding."""

from dataclasses import dataclass

from pinfold.core.errors import BadInput
from pinfold.core.files import read_text
from pinfold.core.settings import StrPath
from pinfold.features.boundary import check_imports
from pinfold.features.findings import Finding, check_scenarios, check_words
from pinfold.features.glossary import parse_glossary
from pinfold.features.parsing import SIZE_LIMIT, Unparsable, read_feature
from pinfold.features.settings import Settings, load_settings


@dataclass(frozen=True)
class Checked:
    files: int
    scenarios: int
    terms: int
    findings: list[Finding]


def assert_glossary(start: StrPath = ".") -> None:
    """`pinfold features check` as a test, for the project that holds `start`."""
    __tracebackhide__ = True
    if findings := check(load_settings(start)).findings:
        raise AssertionError("\n".join(map(str, findings)))


def check(settings: Settings) -> Checked:
    name = settings.shown(settings.glossary)
    if not settings.glossary.is_file():
        raise BadInput(
            f"There is no {name}. Write one, or set `glossary` in the features settings."
        )
    glossary = parse_glossary(read_text(settings.glossary, limit=SIZE_LIMIT))
    files = settings.feature_files()
    features = []
    findings = []
    for path in files:
        shown = settings.shown(path)
        try:
            features.append(read_feature(path, shown))
        except Unparsable as error:
            findings += [Finding(shown, line, error.kind, why) for line, why in error.problems]
    if not files:
        findings.append(Finding(settings.shown(settings.paths[0]), 1, "empty", "No feature files."))
    if not glossary.terms:
        findings.append(Finding(name, 1, "empty", "No terms. Each term is a `###` heading."))
    all_read = files and len(features) == len(files)  # else a term may be used where we cannot see
    findings += [
        finding
        for finding in check_words(features, glossary, name)
        if all_read or finding.kind != "unused-term"
    ]
    findings += check_scenarios(features)
    if settings.forbid_imports:
        findings += check_imports(settings, files)
    scenarios = sum(len(feature.scenarios) for feature in features)
    return Checked(len(files), scenarios, len(glossary.terms), sorted(findings))
