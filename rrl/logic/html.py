"""HTML for notebooks and reports. All text is escaped."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from rrl.logic.lexer import TOKEN

# They suit a light page and a dark one.
_COLOURS = {"comment": "#7a8491", "quoted": "#2e8b57", "variable": "#2f7bd0"}
_CELL_STYLE = 'style="text-align:left;vertical-align:top"'
_MAX_FACTS = 60  # of one predicate


def render_prolog(text: str) -> str:
    """Render Prolog source with syntax highlighting."""
    html, position = [], 0
    for token in TOKEN.finditer(text):
        if colour := _COLOURS.get(token.lastgroup or ""):
            html.append(escape(text[position : token.start()]))
            html.append(f'<span style="color:{colour}">{escape(token[0])}</span>')
            position = token.end()
    return f'<pre style="overflow-x:auto">{"".join(html)}{escape(text[position:])}</pre>'


def render_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Render `rows`, with the first one's keys as the header."""

    def render_row(tag: str, values: Iterable[object]) -> str:
        texts = ("-" if value is None else escape(str(value)) for value in values)
        return f"<tr>{''.join(f'<{tag} {_CELL_STYLE}>{text}</{tag}>' for text in texts)}</tr>"

    body = "".join(render_row("td", row.values()) for row in rows)
    header = render_row("th", rows[0]) if rows else ""
    return f'<div style="overflow-x:auto"><table>{header}{body}</table></div>'


def render_facts(groups: Mapping[str, Iterable[str]]) -> str:
    """Render a row for each predicate of each group."""
    rows = []
    for label, facts in groups.items():
        by_predicate: dict[str, list[str]] = {}
        for fact in facts:
            by_predicate.setdefault(fact.partition("(")[0], []).append(fact)
        for index, group in enumerate(by_predicate.values()):
            omitted = f" and {len(group) - _MAX_FACTS:,} more" * (len(group) > _MAX_FACTS)
            text = ", ".join(group[:_MAX_FACTS]) + omitted
            rows.append({"": "" if index else label, "facts": text})
    return render_table(rows)
