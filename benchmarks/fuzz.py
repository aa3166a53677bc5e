"""Fuzzes the parser, the checker and all that is made from a model's text. It exits 1 on a traceback or a hang.

Cases are mutations of the shipped models, and derivations from the grammar.
"""

import argparse
import re
import resource
import signal
import sys
import time
import traceback
import warnings
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path
from random import Random

import popdsl
from popdsl.authoring.display import model_html
from popdsl.authoring.formatter import formatted
from popdsl.authoring.lint import Finding
from popdsl.authoring.navigation import Analysis
from popdsl.authoring.tree import descendants
from popdsl.files import MODELS
from popdsl.language import syntax
from popdsl.language.diagnostics import Source
from popdsl.language.lexer import KEYWORDS
from popdsl.language.names import BUILT_IN
from popdsl.language.parser import grammar, parse_file

CASE_SECONDS = 10  # of processor time
MEMORY = 2 * 2**30
NUMBERS = ["0", "1", "2", "3", "0.5", "-1", "40", "1e3", "1e-320", "1e308", "1e999", "inf", "-inf", "(0 / 0)"]
STRAYS = [*"(){}[],;:~=^#\"\\\n\t\r\0.'", "else:", "\u2028", "\ufeff", "χ", "😀", "a.b", "_"]
TOKEN = re.compile(r'"[^"\n]*"|[A-Za-z_][\w.]*|\d+\.?\d*(?:e-?\d+)?|\S|\n')


class Hang(BaseException):
    pass


class Cases:
    def __init__(self, random):
        self.random = random
        paths = sorted(MODELS.rglob("*.pop"))
        bundles = [popdsl.bundle(path) for path in paths]
        self.seeds = [re.sub(r"\s*#.*", "", text) for text in bundles] + [
            (MODELS / "quickstart.pop").read_text()
        ]
        self.rules = defaultdict(list)
        for rule in grammar().rules:
            self.rules[rule.origin.name].append([symbol.name for symbol in rule.expansion])
        self.terminals = {terminal.name: [terminal.pattern.value] for terminal in grammar().terminals} | {
            "NUMBER": NUMBERS,
            "STRING": ['""', '"std/spin.pop"', '"demo"', '"\\\\$%{😀"', '"../x.pop"'],
            "COMPARE": ["<", "<=", ">", ">=", "==", "!="],
            "ELSE_COLON": ["else:"],
            "_END": ["\n", ";"],
        }
        self.heights = dict.fromkeys(self.terminals, 0)
        for _ in self.rules:
            for name, expansions in self.rules.items():
                self.heights[name] = min(map(self.height, expansions)) + 1

    def seed(self):
        """Short ones more often, since they are quicker."""
        return self.random.choices(self.seeds, [len(text) ** -2 for text in self.seeds])[0]

    def height(self, expansion):
        """The fewest levels in which it comes down to terminals."""
        return max((self.heights.get(symbol, 99) for symbol in expansion), default=0)

    def derived(self, symbol, names, growth):
        """With the chance `growth` a rule takes any of its forms, and otherwise its shortest."""
        random = self.random
        if symbol == "NAME":
            return random.choice(names if random.random() < 0.7 else list(BUILT_IN))
        if symbol in self.terminals:
            return random.choice(self.terminals[symbol])
        forms = self.rules[symbol]
        if random.random() > growth and symbol not in ("_statement", "atom"):
            forms = [min(forms, key=lambda form: (self.height(form), len(form)))]
        elif growth < 0.05:
            forms = [form for form in forms if self.height(form) < self.heights[symbol] + 1]
        return " ".join(self.derived(part, names, growth * 0.93) for part in random.choice(forms))

    def mutated(self, text):
        random = self.random
        tokens = [match.span() for match in TOKEN.finditer(text)] or [(0, 0)]
        names = re.findall(r"(?:param|let|rate|fn|component) (\w+)", text) or ["a", "b"]
        start, end = random.choice(tokens)
        nodes = list(descendants(*self.statements(text)))
        expressions = [node.span for node in nodes if isinstance(node, syntax.Expression)]
        statements = [node.span for node in nodes if isinstance(node, syntax.Statement)]
        kind = random.randrange(10 if expressions else 3)
        if kind == 0:
            new = random.choice(["", *STRAYS, *KEYWORDS])
        elif kind == 1:
            new = text[start:end] + random.choice(STRAYS) * random.choice([1, 2, 300])
        elif kind == 2:
            start = end = len(text)
            new = "\n" + self.derived("_statement", names, 0.4)
        elif kind < 5:
            old, donor = random.choice(statements), self.statements(self.seed())
            other = random.choice(
                [n for n in descendants(*donor) if isinstance(n, syntax.Statement)]
            ).span.text
            start, end = old.start, old.end
            forms = [
                "",
                "{0}\n{0}",
                "{0}\n{1}",
                "{1}",
                "for k in 1 {{ {0} }}",
                "mix {{ 0.5: {{ {0} }}; else: {{ {0} }} }}",
            ]
            new = random.choice([*forms, "component Moved {{ {0} }}; use Moved"]).format(old.text, other)
        else:
            old = random.choice(expressions)
            start, end = old.start, old.end
            other = random.choice(
                [random.choice(NUMBERS), random.choice(expressions).text, random.choice(names)]
            )
            other = self.derived("expression", names, 0.3) if kind == 5 else other
            function = random.choice(list(BUILT_IN))
            forms = [
                "{1}",
                "{1}",
                "({0}) * {1}",
                "({0})^{1}",
                "{1} / ({0})",
                "(if {1} then {0} else ({0}))",
                "{2}({0})",
            ]
            forms += [
                "{2}({0}, {1})",
                "({0}) times {1}",
                "({0}) in [{1}, inf]",
                "mix {{ {1}: {0}; else: {0} }}",
                "{0}[{1}]",
            ]
            new = random.choice(forms).format(old.text, other, function)
        return text[:start] + new + text[end:]

    @staticmethod
    @lru_cache(512)
    def statements(text):
        try:
            return parse_file(Source("<case>", text)).statements
        except popdsl.PopdslError:
            return ()


def exercise(text, parent, random):
    """The model, or None if the text is refused."""
    source = Source("<case>", text)
    analysis = Analysis(source, MODELS)
    for diagnostic in analysis.diagnostics[:5]:
        str(diagnostic)
    offset = random.randrange(len(text) + 1)
    analysis.suggestions(text[:offset]), analysis.place_of(offset)
    if name := analysis.name_at(offset):
        analysis.hover(name)
    is_refused = any(not isinstance(diagnostic, Finding) for diagnostic in analysis.diagnostics)
    if is_refused and random.random() < 0.7:
        return None
    try:
        tidy = formatted(source)
    except popdsl.PopdslError as fault:
        assert "change its meaning" not in str(fault)
        return None
    assert formatted(Source("<tidy>", tidy)) == tidy, "formatting is not idempotent"
    if is_refused:
        return None
    try:
        model = popdsl.parse(text)
    except popdsl.PopdslError:  # a library
        return None
    assert popdsl.fingerprint(popdsl.parse(popdsl.bundle(model))) == popdsl.fingerprint(model), (
        "the bundle differs"
    )
    latex = popdsl.latex(model)
    assert re.fullmatch("[ -~\n]*", latex), "the LaTeX is not plain ASCII"
    model_html(model)
    if parent:
        difference = popdsl.diff(parent, model)
        assert bool(difference) == (len(set(difference.fingerprints)) == 2), "the diff misses a change"
        str(difference)
    return model


def give_up(*_):
    raise Hang


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="of processor time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--out", type=Path, default=Path("fuzz-findings"), help="a folder for the failing cases"
    )
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGPROF, give_up)
    warnings.simplefilter("error", RuntimeWarning)
    random = Random(options.seed)
    cases, counts, findings, slowest = Cases(random), Counter(), {}, 0.0
    models = []  # the latest mutants that are still models, to be mutated further
    while (started := time.process_time()) < options.seconds:
        text, parent = random.choice(models) if models and random.random() < 0.5 else (cases.seed(), None)
        signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
        try:
            text = (
                cases.derived("file", ["a", "b", "m1"], 0.9) if random.random() < 0.1 else cases.mutated(text)
            )
            if model := exercise(text, parent, random):
                models = [*models[-100:], (text, model)]
            counts["models" if model else "refused"] += 1
        except (Exception, Hang) as fault:
            counts["failed"] += 1
            frame = traceback.extract_tb(fault.__traceback__)[-1]
            place = f"{type(fault).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
            if len(text) < findings.get(place, sys.maxsize):
                findings[place] = len(text)
                options.out.mkdir(parents=True, exist_ok=True)
                (options.out / f"{place}.pop").write_text(text, newline="")
                (options.out / f"{place}.txt").write_text(traceback.format_exc(-12))
        signal.setitimer(signal.ITIMER_PROF, 0)
        slowest = max(slowest, time.process_time() - started)
    print(
        f"{counts.total()} cases in {time.process_time():.0f} s: {dict(counts)}; the slowest took {slowest:.1f} s"
    )
    print(*(options.out / f"{place}.pop" for place in findings), sep="\n")
    sys.exit(int(bool(findings)))


if __name__ == "__main__":
    main()
