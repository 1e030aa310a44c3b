"""Tables as LaTeX that needs only the booktabs package, and pdfLaTeX wherever that can serve."""

import re
import textwrap
import unicodedata

from pylatexenc.latexencode import unicode_to_latex

from kcde_cli.report.study.markup import LINE_WIDTH, Math, ReportTable, Text, plain_lines

# What pdfLaTeX can set with no package. pylatexenc knows more, but not which package each needs.
_GREEK = "ΆΈΉΊΌΎΏΑ-ΡΣ-ώϑϕϖϱϵ"
_LATIN = "\xa0-¬®-ÏÑ-Ýß-ïñ-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİ-ķĹ-ňŌ-ťŨ-űŴ-ž"
_SIGNS = "–—‘’“”†‡•…‰′″⁰⁴-⁾₀-₎€№ℓ™←↑→↓↔⇒⇔∀∂∃∆∇∈∉∏∑−∓∗∘√∝∞∧∨∩∪∫∼≃≅≈≠≡≤≥≪≫⊂⊃⊆⊇⊕⊗⊥⋅⟨⟩"
_ESCAPED = re.compile(f"(?P<word>[{_GREEK}]{{2,}})|[ -~{_GREEK}{_LATIN}{_SIGNS}]")
_AS_TYPED = {"|": r"\textbar{}", "`": r"\textasciigrave{}", "√": r"\ensuremath{\surd}"}
_PREAMBLE = r"\usepackage{booktabs,fontspec} \setmainfont{CMU Serif}"

_LINES_ON_A_PAGE = 44  # of rows and notes, in an article's margins
_SIZES = {72: r"\small", 88: r"\footnotesize"}  # by the most characters that then fit in a line
_FLOATS_AT_ONCE = 16  # LaTeX stops if more than 18 wait for a page, or 52 in later versions


def latex_file(
    tables: list[ReportTable], paragraph: str = "", label: str = "tab:"
) -> tuple[str, list[str]]:
    r"""The text to \input in a document, and a note if it needs another engine than pdfLaTeX.

    A table's label is `label`, followed by its name.
    """
    blocks = []
    floats = (part for table in tables for part in _floats(table, label + table.name))
    for count, block in enumerate(floats, 1):
        blocks.append(block + "\\clearpage\n" * (count % _FLOATS_AT_ONCE == 0))
    wrap = textwrap.TextWrapper(LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    body = "\n".join(blocks + [rf"\sloppy {wrap.fill(_escaped(paragraph))}\par"] * bool(paragraph))

    needs, notes = r"\usepackage{booktabs}", []
    if foreign := sorted(set(_ESCAPED.sub("", body)) - {"\n"}):
        needs = f"LuaLaTeX and a font with {' '.join(foreign)}, as in {_PREAMBLE}"
        notes.append(f"tables.tex needs {needs}")
    head = [
        f"% Needs {needs}.",
        r"\begingroup\tracinglostchars=3 % stop if the font lacks a letter",
    ]
    # The default font encoding has no guillemets.
    for name in sorted(set(re.findall(r"\\guillemot[a-z]+", body))):
        head.append(rf"\ProvideTextCommandDefault{name}{{\UseTextSymbol{{T1}}{name}}}")
    return "\n".join([*head, body, r"\endgroup"]) + "\n", notes


def _escaped(text: Text) -> str:
    """Text that prints as typed, or a formula in dollars. Other scripts are left as they are."""
    if isinstance(text, Math):
        return f"${text.latex}$"

    def escape(match: re.Match[str]) -> str:
        latex: str = _AS_TYPED.get(match[0]) or unicode_to_latex(match[0])
        if match["word"]:  # pdfLaTeX has only the Greek letters of mathematics
            return rf"\ifdefined\setmainfont {match[0]}\else {latex}\fi{{}}"
        return latex

    # macOS may store a letter and its accent apart.
    plain = unicodedata.normalize("NFC", re.sub(r"\s", " ", text))
    # A first [ or * would be an argument of the \\ before it, and two hyphens would be a dash.
    return re.sub(r"^(?=[\[*])|(?<=-)(?=-)", r"\\mbox{}", _ESCAPED.sub(escape, plain))


def _floats(table: ReportTable, label: str) -> list[str]:
    """The table as one float, or as several if it is longer than a page."""
    head, groups = [], table.groups()
    if any(group for group, _, _ in groups):
        cells = [rf"\multicolumn{{{j - i + 1}}}{{c}}{{{_escaped(g)}}}" for g, i, j in groups]
        head.append(" & ".join(cells) + r" \\")
        head.append(" ".join(rf"\cmidrule(lr){{{i + 1}-{j + 1}}}" for g, i, j in groups if g))
    head.append(" & ".join(_escaped(title) for _, title in table.headings) + r" \\")
    rows = [" & ".join(row) + r" \\" for row in table.cells(_escaped)]
    width = len(plain_lines(table)[1])
    size = next((size for most, size in _SIZES.items() if width <= most), r"\scriptsize")
    aligns = "".join(align[0] for align in table.aligns)
    notes = " ".join(table.notes)
    # An even number of rows, as a row of errors belongs under its row of values.
    step = 2 * max((_LINES_ON_A_PAGE - len(notes) // min(_SIZES)) // 2, 1)

    floats = []
    for start in range(0, len(rows), step):
        lines = [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{_escaped(table.title)}{' (continued)' if start else ''}}}",
            *([] if start else [rf"\label{{{label}}}"]),
            rf"\smallskip{size}\setlength{{\tabcolsep}}{{4pt}}",
            rf"\sbox0{{\begin{{tabular}}{{{aligns}}}",
            r"\toprule",
            *head,
            r"\midrule",
            *rows[start : start + step],
            r"\bottomrule",
            r"\end{tabular}}",
            # A table that is too wide is shrunk if the document loads graphicx, and else centred.
            r"\ifdefined\resizebox\ifdim\wd0>\linewidth",
            r"  \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
            r"\makebox[\linewidth]{\usebox0}",
            rf"\par\smallskip\raggedright {_escaped(notes)}",
            r"\end{table}",
        ]
        floats.append("\n".join(lines) + "\n")
    return floats
